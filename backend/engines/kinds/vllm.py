"""kind = "vllm" and "vllm-omni": how those servers are started on a card."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from backend.config.gpu_plan import CONTEXT_GB, DECODER_GB, need_gb
from backend.config.hardware import find_card
from backend.config.profile import EngineSpec
from backend.engines.kinds import vllm_log
from backend.engines.kinds.base import Host, LocalKind
from backend.engines.kinds.vllm_environment import VllmEnvironment
from backend.engines.process import Command
from backend.errors import SetupError
from backend.gate.families import Family
from backend.gate.identify import family_from_metadata, family_from_path, read_metadata
from backend.hub.files import Report, derived_folder, is_folder

_START_SECONDS = "3600"  # a first compilation can outlast the servers' own ten minutes
_DEFAULTS = {
    # These two compile their kernels with nvcc, which a machine with only a driver lacks.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_USE_DEEP_GEMM": "0",
    "VLLM_ENGINE_READY_TIMEOUT_S": _START_SECONDS,
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_SECONDS_TO_FREE_MEMORY = 10
_MIN_TALKER_GB = 1
# 16 codec tokens a frame. This holds eight chunks with their context, or all the chunks of one clause.
_DECODER_TOKENS = 32_768
# The talker's KV cache for one request: 1,024 tokens (a reference and a clause), 28 layers, 8 heads of 128.
_TALKER_CACHE_BYTES = 1024 * 28 * 8 * 128 * 2 * 2
_MIN_CACHED_REQUESTS = 5  # vLLM refuses to start with less KV cache than its context of 4,096 tokens


class Vllm(LocalKind):
    compiles_at_first_request = True

    def __init__(self, name: str, spec: EngineSpec, host: Host) -> None:
        super().__init__(name, spec, host)
        self._environment = VllmEnvironment(host.settings, host.children)
        self._gigabytes = host.planned_gb.get(name)
        self._folder = Path(spec.model).expanduser()  # of the checkpoint, once downloaded

    async def prepare(self, report: Report) -> None:
        self._check_pin()
        # Download first, so that a gated model fails before minutes of installing.
        (self._folder,) = await self._download(self.spec, report)
        self.metadata = read_metadata(self._folder)
        self._check_pin()  # again, because config.json may identify a family that the name did not
        for key in ("text_model_id", "audio_model_id"):  # Ultravox holds only the projector between these two
            if part := self.metadata.get(key):
                await self._download(EngineSpec(role="respond", kind="vllm", model=part), report)
        async with self.host.installing:
            await self._environment.ensure(report)

    @asynccontextmanager
    async def starting(self, report: Report) -> AsyncIterator[None]:
        report("Waiting for its turn to start", None)
        async with self.host.card_in_use:  # a starting server profiles the whole card, so start one at a time
            if planned := self.host.planned_gb.get(self.name):
                self._gigabytes = await self._available_gb(planned)
            yield

    def command(self, port: int) -> Command:
        environment = {
            "PATH": f"{self._environment.program.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "VLLM_API_KEY": self.host.api_key,
            "PYTHONDONTWRITEBYTECODE": "",  # without bytecode a start takes twice as long
        }
        if not any(re.search(r"\bray\b|--nnodes|--data-parallel-address", word) for word in self.spec.args):
            environment["VLLM_HOST_IP"] = "127.0.0.1"  # keep its internal sockets on loopback too
        # The last of two flags wins: the profile's args beat ours, except for where the server listens.
        where = ["--served-model-name", self.name, "--host", "127.0.0.1", "--port", str(port)]
        arguments = [str(self._environment.program), "serve", *self._arguments(), *self.spec.args, *where]
        return Command(arguments, environment, _DEFAULTS)

    def progress(self, line: str) -> tuple[str, float | None] | None:
        return vllm_log.progress(line)

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        return vllm_log.diagnose(last_lines, self.spec.model, self.host.children.log_file(self.name))

    def _arguments(self) -> list[str]:
        spec, family = self.spec, self._family()
        is_local = is_folder(spec.model) or self._folder.is_relative_to(derived_folder(""))  # a merged adapter
        flags = [str(self._folder) if is_local else spec.model]
        flags += ["--trust-remote-code"] if spec.trust_remote_code else []
        flags += ["--max-num-seqs", str(spec.max_requests or 64)]
        if spec.revision and not is_local:
            flags += ["--revision", spec.revision, "--code-revision", spec.revision]
        if self._gigabytes:
            flags += ["--gpu-memory-utilization", str(self._share(self._gigabytes))]
        if self._prefers_flashinfer():
            flags += ["--attention-backend", "TRITON_ATTN"]
        if family and spec.role == "respond":
            capabilities = family.capabilities
            # Always stated: Gemma 3's whole context does not fit beside its weights.
            text_model = self.metadata.get("text_config") or self.metadata
            longest = text_model.get("max_position_embeddings", capabilities.context_tokens)
            flags += [
                "--max-model-len",
                str(spec.context or min(capabilities.context_tokens, longest)),
                *family.vllm_flags,
            ]
            if capabilities.max_pictures or capabilities.max_clips:
                caps = {"image": capabilities.max_pictures, "audio": capabilities.max_clips, "video": 0}
                flags += ["--limit-mm-per-prompt", json.dumps(caps)]
            if family.processor_options:  # at launch, because newer servers refuse them in a request
                flags += ["--mm-processor-kwargs", json.dumps(family.processor_options)]
        return flags

    def _family(self) -> Family | None:
        return family_from_metadata(self.spec, self.metadata) or family_from_path(self.spec.model, self.spec.role)

    def _share(self, gigabytes: float) -> float:
        assert self.host.card
        return int(1000 * gigabytes / self.host.card.total_gb) / 1000

    def _prefers_flashinfer(self) -> bool:
        """Whether vLLM would pick FlashInfer attention, as on a B200. That needs nvcc and downloads kernels."""
        return bool(self.host.card and int(self.host.card.compute_capability or 0) == 10)

    def _runs_remote_code(self) -> bool:
        family = self._family()
        flags = (*self.spec.args, *(family.vllm_flags if family else ()))
        return self.spec.trust_remote_code or "--trust-remote-code" in flags

    def _check_pin(self) -> None:
        is_pinned = is_folder(self.spec.model) or re.fullmatch(r"[0-9a-f]{40}", self.spec.revision or "")
        if self._runs_remote_code() and not is_pinned:
            self.advise(
                f"{self.spec.model} runs code from its repository and is not pinned, so that code can change. "
                'Set "revision" in the profile to a commit that you trust.'
            )

    async def _available_gb(self, planned: float) -> float:
        """Return the planned GPU memory in GB, or less if it is no longer free. vLLM refuses more than is free."""
        for _ in range(_SECONDS_TO_FREE_MEMORY):  # a server that has just died frees its memory a little later
            card = await asyncio.to_thread(find_card)
            if card is None or card.free_gb - CONTEXT_GB >= planned:
                return planned
            await asyncio.sleep(1)
        assert card
        if card.free_gb - CONTEXT_GB < need_gb(self.spec):
            raise SetupError(
                f"{self.spec.model} needs {need_gb(self.spec) + CONTEXT_GB:g} GB, and the {card.name} now has "
                f"{card.free_gb:.1f} GB free: close the programs that nvidia-smi lists."
            )
        return card.free_gb - CONTEXT_GB


class VllmOmni(Vllm):
    starts_after = ("vllm",)  # it can run with less memory than planned, and vLLM cannot

    def _arguments(self) -> list[str]:
        requests = self.spec.max_requests or 8
        tokens = _DECODER_TOKENS * max(1, requests // 16)
        talker: dict[str, object] = {"max_num_seqs": requests}
        decoder: dict[str, object] = {**talker, "max_num_batched_tokens": tokens, "max_model_len": tokens}
        # Without a limit it fills its share with KV cache, and allocates its CUDA graphs on top.
        talker["kv_cache_memory_bytes"] = _TALKER_CACHE_BYTES * max(requests, _MIN_CACHED_REQUESTS)
        if self._gigabytes:
            talker["gpu_memory_utilization"] = self._share(max(self._gigabytes - DECODER_GB, _MIN_TALKER_GB))
            decoder["gpu_memory_utilization"] = self._share(DECODER_GB)
        if self._prefers_flashinfer():
            talker["attention_backend"] = "FLASH_ATTN"
        return [
            str(self._folder),  # given a Hub id, it would fetch the newest files whatever --revision says
            *("--omni", "--deploy-config", str(self._environment.speech_deployment())),
            *("--stage-overrides", json.dumps({"0": talker, "1": decoder})),
            *("--init-timeout", _START_SECONDS, "--stage-init-timeout", _START_SECONDS),
        ]

    def _runs_remote_code(self) -> bool:
        return "auto_map" in self.metadata  # vLLM-Omni's config for Qwen3-TTS always trusts remote code
