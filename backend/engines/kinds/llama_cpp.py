"""kind = "llama.cpp": the llama-server on PATH, with a GGUF model."""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from backend.engines.client import EngineClient
from backend.engines.discovery import discover
from backend.engines.kinds.base import LocalKind
from backend.engines.process import Command
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities
from backend.gate.identify import family_from_metadata, family_from_path
from backend.hub.files import Report
from backend.hub.gguf import gguf_bytes_to_download

GET_LLAMA_CPP = "`brew install llama.cpp`, or a build from https://github.com/ggml-org/llama.cpp/releases"
_SLOTS = 4
_VECTOR_INSTRUCTIONS = re.compile(r"\b(AVX\w*|NEON|SVE|VSX|VXE|RISCV_V|LASX) = 1")
# Variables and not flags, because a build that is too old for one ignores it.
_DEFAULTS = {
    "LLAMA_ARG_REASONING": "off",  # Gemma 4 would think in silence before its first word
    "LLAMA_ARG_CACHE_RAM": "1024",  # MB of prompt cache; its own default is 8 GB
    "LLAMA_ARG_ENDPOINT_METRICS": "1",
}
_DIAGNOSES = (
    (r"error: invalid argument: (.*)", 'llama-server refuses {0}: fix "args" in the profile, or upgrade llama.cpp.'),
    (r'error while handling argument "(.*?)"', 'llama-server refuses the value of {0}: fix "args" in the profile.'),
    (
        r"unknown (?:model architecture|projector type|pre-tokenizer type): (.*)",
        "This llama-server is too old for {model} (it does not know {0}): upgrade llama.cpp.",
    ),
    (
        r"failed to allocate|out of memory",
        "There is not enough memory for {model}: close other programs, or lower context or max_requests.",
    ),
    (r"mismatch between text model", "The mmproj file beside {model} belongs to another model: replace it."),
    (
        r"invalid magic|failed to read (?:magic|header)|not within the file bounds",
        "A file of {model} is cut off, or is not GGUF: download it again.",
    ),
)


class LlamaCpp(LocalKind):
    shares_cores = True
    _files: Sequence[Path] = ()  # the model, then its encoder if it has one
    _has_ended_silently = False

    def bytes_to_download(self) -> int:
        _program()
        return gguf_bytes_to_download(self.spec.model, self.spec.revision)

    async def prepare(self, report: Report) -> None:
        await self._check_build()
        self._files = await self._download(self.spec, report)
        model, *encoder = self._files
        if not encoder and "--mmproj" not in self.spec.args and any(model.parent.glob("*mmproj*.gguf")):
            self.advise(f'No encoder beside {model.name} is clearly its own. If one is, name it in args: "--mmproj".')

    def command(self, port: int) -> Command:
        spec, (model, *encoder) = self.spec, self._files
        named = (family_from_path(name, spec.role) for name in self._names())
        family = family_from_metadata(spec, {}) or next(filter(None, named), None)
        slots = spec.max_requests or _SLOTS
        context = spec.context or (family.capabilities if family else Capabilities).context_tokens
        ours = ["--model", str(model), *(word for file in encoder for word in ("--mmproj", str(file)))]
        ours += ["--parallel", str(slots), "--ctx-size", str(slots * context), "--jinja", "--no-context-shift"]
        ours += family.llama_cpp_flags if family else ()
        # The last of two flags wins: the profile's args beat ours, except for where the server listens.
        where = ["--alias", self.name, "--host", "127.0.0.1", "--port", str(port)]
        return Command([_program(), *ours, *spec.args, *where], {"LLAMA_API_KEY": self.host.api_key}, _DEFAULTS)

    async def describe(self, client: EngineClient) -> Capabilities:
        return await discover(self.spec, client, {}, self._names())

    def progress(self, line: str) -> tuple[str, float | None] | None:
        return ("Loading the weights", None) if "loading model" in line else None

    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        output = "\n".join(last_lines)
        for pattern, message in _DIAGNOSES:
            if found := re.search(pattern, output):
                return message.format(*found.groups(), model=self.spec.model)
        reason = next((line for line in last_lines if re.search(r" E |error|ASSERT", line)), "")
        if not (reason or self._has_ended_silently):
            self._has_ended_silently = True
            return None  # on a busy machine it can exit before its log is written, so it is started once more
        reason = reason or "it gave no reason"
        log_file = self.host.children.log_file(self.name)
        return f"llama-server could not start {self.spec.model} ({reason[:200]}). See {log_file}."

    def _names(self) -> list[str]:
        """Return names that may identify the family, the encoder's first: Ultravox's model file is a plain LLM."""
        return [*(file.name for file in reversed(self._files)), self.spec.model]

    async def _check_build(self) -> None:
        """Warn if llama-server was built without vector instructions.

        Only its verbose start-up log lists them, so this starts it with no model, which exits at once.
        """
        flags = ["--verbosity", "4", "--host", "127.0.0.1", "--port", "0", "--model", os.devnull]
        with suppress(TimeoutError):
            probe = self.host.children.finish(f"{self.name}-build", Command([_program(), *flags]), lambda _: None)
            _, lines = await asyncio.wait_for(probe, 60)
            if any("system_info" in line and not _VECTOR_INSTRUCTIONS.search(line) for line in lines):
                self.advise(
                    f"{_program()} was built with no vector instructions (AVX or NEON), which makes it several "
                    f"times slower on the processor. Replace it: {GET_LLAMA_CPP}."
                )


def _program() -> str:
    if program := shutil.which("llama-server"):
        return program
    raise SetupError(f"llama-server is not on PATH. Get it with {GET_LLAMA_CPP}.")
