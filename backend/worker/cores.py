"""CPU thread and memory settings. Several workers share the cores, so none may spin while idle."""

import ctypes
import gc
from functools import cache
from pathlib import Path

import onnxruntime

from backend.config.hardware import usable_cores


def release_freed_memory() -> None:
    """Return freed heap to the system. Loading frees much of it, which glibc would keep."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def onnx_session(model: Path, is_a_voice: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    if is_a_voice:
        # Share one arena, or each voice would keep its longest clause's memory and a block for each clause length.
        _register_shared_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 3
    # Spin briefly, because waking a thread for each operator would take as long as most operators do.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "200")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


@cache
def _register_shared_arena() -> None:
    arena, default = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, default)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg(0, 0, -1, -1))
