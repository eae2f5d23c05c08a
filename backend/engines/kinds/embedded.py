"""kind = "embedded": the app's own worker, which downloads for itself and describes itself."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from backend.engines.kinds.base import LocalKind
from backend.engines.process import Command, our_module
from backend.wire.status_lines import read_failure, read_progress


class Embedded(LocalKind):
    shares_cores = True
    is_our_worker = True

    def bytes_to_download(self) -> int:
        # The voices are small, and are not checkpoints. The OCR models come with their package.
        return 0 if self.spec.role in ("speak", "read") else super().bytes_to_download()

    def command(self, port: int) -> Command:
        spec, fits_dir = self.spec.model_dump_json(exclude_unset=True), str(self.host.settings.fits_dir)
        command = our_module("backend.worker", self.name, str(port), fits_dir, spec)
        # With a listener's two teams of threads, libgomp hardly spins unless told to, and is a quarter slower.
        # GOMP_SPINCOUNT still bounds that. Other systems' OpenMP would spin for ever.
        defaults = {"OMP_WAIT_POLICY": "ACTIVE"} if self.spec.role == "listen" and sys.platform == "linux" else {}
        environment = {**command.environment, "VLLM_API_KEY": self.host.api_key}
        return replace(command, environment=environment, defaults=defaults)

    def progress(self, line: str) -> tuple[str, float | None] | None:
        return read_progress(line)

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        return next(filter(None, map(read_failure, last_lines)), None)
