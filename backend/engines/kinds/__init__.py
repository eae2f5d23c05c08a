"""The kinds of engine. Each class knows how to start its server and discover its capabilities."""

from backend.engines.kinds.base import Kind
from backend.engines.kinds.embedded import Embedded
from backend.engines.kinds.llama_cpp import LlamaCpp
from backend.engines.kinds.remote import Remote
from backend.engines.kinds.vllm import Vllm, VllmOmni

KINDS: dict[str, type[Kind]] = {
    "embedded": Embedded,
    "vllm": Vllm,
    "vllm-omni": VllmOmni,
    "llama.cpp": LlamaCpp,
    "remote": Remote,
}
