"""CPU thread and memory settings. Several workers share the cores, so none may spin while idle."""

import ctypes
import gc
from pathlib import Path

import onnxruntime

from backend.config.hardware import usable_cores


def release_freed_memory() -> None:
    """Return freed heap to the system. Loading frees much of it, which glibc would keep."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def onnx_session(model: Path, has_many_small_steps: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 3
    if has_many_small_steps:  # waking a thread for each would take as long as the step
        options.add_session_config_entry("session.intra_op.spin_duration_us", "200")
        options.add_session_config_entry("session.force_spinning_stop", "1")
    else:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
