"""How the worker's libraries use the processor. Several workers share it, so none may spin while idle."""

import ctypes
import gc
import os
from pathlib import Path

import onnxruntime
import psutil


def usable_cores() -> int:
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    try:  # a container, such as a Space, sees the whole host but may use only its quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(1, round(int(quota) / int(period))))
    except (OSError, ValueError):
        pass
    return min(cores, 16)


def release_freed_memory() -> None:
    """Loading frees a gigabyte of floating-point weights, which glibc would keep for itself."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def onnx_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
