"""Installs vLLM and vLLM-Omni in a Python environment of their own, because their pins conflict with the app's."""

import hashlib
import json
from pathlib import Path

from backend.config.gpu_plan import CONSTRAINTS, REQUIREMENTS, python_for_vllm
from backend.config.settings import Settings
from backend.engines.process import Children, Command
from backend.errors import SetupError
from backend.hub.files import Report


class VllmEnvironment:
    def __init__(self, settings: Settings, children: Children) -> None:
        self._children, self._is_the_owners = children, settings.vllm_env is not None
        pins = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]
        self.folder: Path = (settings.vllm_env or settings.data_dir / f"vllm-{pins}").expanduser().absolute()
        self._data_dir = settings.data_dir

    @property
    def program(self) -> Path:
        return self.folder / "bin" / "vllm"

    def speech_deployment(self) -> Path:
        """Write a deploy config for Qwen3-TTS: vLLM-Omni's own, but with audio chunks that grow in size.

        Its default sends one frame and then waits for 25, which leaves a second of silence under load.
        """
        base = next(self.folder.glob("lib*/python*/*-packages/vllm_omni/deploy/qwen3_tts.yaml"), None)
        if base is None:
            raise SetupError(f"{self.folder} has no vLLM-Omni. Install requirements-gpu.txt into it.")
        connector = {"connector_of_shared_memory": {"extra": {"codec_chunk_ramp": [4, 4, 8, 16, 25]}}}
        file = self._data_dir / "qwen3-tts.yaml"
        self._data_dir.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"base_config": str(base), "connectors": connector}))  # JSON is YAML
        return file

    async def ensure(self, report: Report) -> None:
        if self._is_the_owners:
            if not self.program.exists():
                raise SetupError(f"OMNIBOOTH_VLLM_ENV names {self.folder}, which has no bin/vllm. Fix it, or unset it.")
            return
        finished = self.folder / ".installed"
        if finished.exists():
            return
        report("Installing vLLM, which happens once and takes several GB", None)
        pip = [str(self.folder / "bin" / "python"), "-m", "pip", "--disable-pip-version-check"]
        await self._run([python_for_vllm(), "-m", "venv", "--clear", str(self.folder)], report)
        await self._run([*pip, "install", "--no-input", "-r", str(REQUIREMENTS), "-c", str(CONSTRAINTS)], report)
        finished.touch()

    async def _run(self, arguments: list[str], report: Report) -> None:
        def on_line(line: str) -> None:
            if line.startswith("Collecting "):
                report(f"Installing vLLM: fetching {line.split()[1][:40]}", None)
            elif line.startswith("Installing collected"):
                report("Installing vLLM: unpacking", None)

        status, lines = await self._children.finish("vllm-install", Command(arguments), on_line)
        if status:
            reason = next((line for line in reversed(lines) if line.startswith(("ERROR", "Error"))), "no reason given")
            raise SetupError(
                f"vLLM could not be installed ({reason[:200]}). Check the network and the disk; "
                f"the whole story is in {self._children.log_file('vllm-install')}."
            )
