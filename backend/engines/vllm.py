"""How vLLM and vLLM-Omni are started, and what their output means."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from backend.admission.families import Family
from backend.admission.identify import Metadata, family_from_metadata, family_from_path, read_metadata
from backend.config.profile import EngineSpec
from backend.engines.launchers import our_module
from backend.engines.process import Children, Command
from backend.engines.vllm_environment import VllmEnvironment
from backend.errors import SetupError
from backend.hub import Report, is_folder
from backend.status_lines import read_failure, read_progress

_TALKERS_PART = 0.6  # of Qwen3-TTS's share; its second stage turns codes into sound
_STAGES = (
    (r"checkpoint shards: +(\d+)%", "Loading the weights"),
    (r"Capturing CUDA graph.*?(\d+)%", "Tuning for this GPU"),
    (r"Starting to load model", "Loading the weights"),
    (r"Dynamo bytecode|Compiling a graph", "Compiling, which is slow the first time"),
    (r"KV cache size|Warming up", "Warming up"),
)
_CURES = (
    (
        r"out of memory|less than desired GPU memory|No available memory for the cache|available KV cache memory \(",
        "There is not enough free GPU memory for {model}: close other programs on the card, or give it a larger "
        "memory_gb or a smaller context in the profile.",
    ),
    (
        r"driver on your system is too old|driver version is insufficient",
        "The NVIDIA driver is too old for vLLM: install the newest one, then start again.",
    ),
    (
        r"gated repo|GatedRepoError",
        "{model}, or a model that it is built on, is gated: accept its terms on the Hub and set HF_TOKEN.",
    ),
    (
        r"Failed to infer device type|No CUDA GPUs are available|libcuda\.so",
        "vLLM finds no GPU that it can use: check that nvidia-smi works, or use --profile cpu.",
    ),
    (
        r"error: ((?:unrecognized arguments|argument ).*)",
        'vLLM refuses its arguments ({0}): fix "args" in the profile.',
    ),
)


class VllmLauncher:
    def __init__(
        self, name: str, spec: EngineSpec, share: float | None, environment: VllmEnvironment, children: Children
    ) -> None:
        self._name, self._spec, self._share = name, spec, share
        self._environment, self._children = environment, children
        self._metadata: Metadata = {}

    async def prepare(self, report: Report) -> Metadata:
        # The weights come first: a gated model should be heard of before minutes of installing.
        self._metadata = read_metadata(await self._download(self._spec.model, report))
        for key in ("text_model_id", "audio_model_id"):  # Ultravox holds only the bridge between these two
            if part := self._metadata.get(key):
                await self._download(part, report)
        await self._environment.ensure(report)
        return self._metadata

    def command(self, port: int) -> Command:
        environment = {
            "PATH": f"{self._environment.program.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "VLLM_NO_USAGE_STATS": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # without bytecode a start takes twice as long
        }
        if not any(re.search(r"\bray\b|--nnodes|--data-parallel-address", word) for word in self._spec.args):
            environment["VLLM_HOST_IP"] = "127.0.0.1"  # its inner sockets too stay on this machine
        name, spec = self._name, self._spec
        family = family_from_metadata(spec, self._metadata) or family_from_path(spec.model, spec.role)
        if spec.kind == "vllm-omni":
            ours = _omni_flags(spec, self._share, self._environment.speech_deployment())
        else:
            ours = _vllm_flags(spec, family, self._metadata, self._share)
        model = str(Path(spec.model).expanduser()) if is_folder(spec.model) else spec.model
        # The last of two flags wins: the profile's args beat ours, except for where the server listens.
        where = ["--served-model-name", name, "--host", "127.0.0.1", "--port", str(port)]
        return Command([str(self._environment.program), "serve", model, *ours, *spec.args, *where], environment)

    def progress(self, line: str) -> tuple[str, float | None] | None:
        for pattern, stage in _STAGES:
            if found := re.search(pattern, line):
                return stage, int(found.group(1)) / 100 if found.groups() else None
        return None

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        output = "\n".join(line for line in last_lines if "WARNING" not in line)  # some quote errors that may come
        for pattern, cure in _CURES:
            if found := re.search(pattern, output):
                return cure.format(*found.groups(), model=self._spec.model)
        if errors := re.findall(r"\b\w+Error: .*", output):  # the first is the cause, and the rest follow from it
            log = self._children.log_file(self._name)
            return f"vLLM could not start {self._spec.model} ({errors[0][:200]}). See {log}."
        return None

    async def _download(self, model: str, report: Report) -> Path:
        """In a process of its own, which can be ended where a thread could not."""

        def on_line(line: str) -> None:
            if progress := read_progress(line):
                report(*progress)

        command = our_module("backend.engines.download", model)
        status, lines = await self._children.finish(f"{self._name}-download", command, on_line)
        if status:
            raise SetupError(next(filter(None, map(read_failure, lines)), f"The download of {model} broke off."))
        return Path(next(line for line in reversed(lines) if line.startswith("/")))


def _vllm_flags(spec: EngineSpec, family: Family | None, metadata: Metadata, share: float | None) -> list[str]:
    flags = ["--max-num-seqs", str(spec.max_requests or 64)]
    if share:
        flags += ["--gpu-memory-utilization", str(share)]
    if family and spec.role == "respond":
        can = family.can
        # Always stated: Gemma 3's whole context does not fit beside its weights.
        longest = (metadata.get("text_config") or metadata).get("max_position_embeddings", can.context_tokens)
        flags += ["--max-model-len", str(spec.context or min(can.context_tokens, longest)), *family.vllm_flags]
        if can.max_pictures or can.max_clips:
            caps = {"image": can.max_pictures, "audio": can.max_clips, "video": 0}
            flags += ["--limit-mm-per-prompt", json.dumps(caps)]
        if family.processor_options:  # at launch, because newer servers refuse them in a request
            flags += ["--mm-processor-kwargs", json.dumps(family.processor_options)]
    return flags


def _omni_flags(spec: EngineSpec, share: float | None, deployment: Path) -> list[str]:
    stages = {
        str(stage): {"max_num_seqs": spec.max_requests or 8}
        | ({"gpu_memory_utilization": round(share * part, 3)} if share else {})
        for stage, part in enumerate((_TALKERS_PART, 1 - _TALKERS_PART))
    }
    return ["--omni", "--deploy-config", str(deployment), "--stage-overrides", json.dumps(stages)]
