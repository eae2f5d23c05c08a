"""What the supervisor needs to know about a kind of server, and the embedded worker's answers."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from backend.admission.identify import Metadata
from backend.config.profile import EngineSpec
from backend.engines.process import Command
from backend.hub import Report
from backend.status_lines import read_failure, read_progress


class Launcher(Protocol):
    async def prepare(self, report: Report) -> Metadata:
        """Install and download what the server needs, and give its checkpoint's metadata."""

    def command(self, port: int) -> Command: ...

    def progress(self, line: str) -> tuple[str, float | None] | None:
        """What a line of the server's output says about its start."""

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        """Why the server ended, where that is something only the owner can mend."""


class EmbeddedLauncher:
    def __init__(self, name: str, spec: EngineSpec, fits_dir: Path) -> None:
        self._name, self._spec, self._fits_dir = name, spec, fits_dir

    async def prepare(self, report: Report) -> Metadata:
        return {}  # the worker downloads for itself, and describes itself

    def command(self, port: int) -> Command:
        spec = self._spec.model_dump_json(exclude_unset=True)
        return our_module("backend.worker", self._name, str(port), str(self._fits_dir), spec)

    def progress(self, line: str) -> tuple[str, float | None] | None:
        return read_progress(line)

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        return next(filter(None, map(read_failure, last_lines)), None)


def our_module(module: str, *arguments: str) -> Command:
    root = str(Path(__file__).parents[2])
    environment = {
        "PYTHONPATH": os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")])),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOKENIZERS_PARALLELISM": "false",
        # Workers share the cores, so a thread that spins while it waits takes time from another.
        "GOMP_SPINCOUNT": "10000",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return Command([sys.executable, "-P", "-m", module, *arguments], environment)
