"""Detects this machine's GPU, memory and cores."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# vLLM 0.30 is built for CUDA 13.
OLDEST_DRIVER = 580
BFLOAT16_FROM = 8.0  # compute capability


@dataclass(frozen=True)
class Card:
    name: str
    total_gb: float
    free_gb: float
    driver: str
    compute_capability: float | None  # None if the driver is too old to report it

    @property
    def driver_is_too_old(self) -> bool:
        return int(self.driver.partition(".")[0]) < OLDEST_DRIVER

    @property
    def has_bfloat16(self) -> bool:
        return (self.compute_capability or BFLOAT16_FROM) >= BFLOAT16_FROM


def find_card() -> Card | None:
    """Return the first NVIDIA card that CUDA would use. Uses nvidia-smi, because the web process imports no torch."""
    fields = "name,memory.total,memory.free,driver_version"
    try:
        # An old driver rejects the whole query if it lacks compute_cap, so retry without that field.
        answer = _query_nvidia_smi(f"{fields},compute_cap") or _query_nvidia_smi(fields) + ","
        name, total, free, driver, capability = (field.strip() for field in answer.rsplit(",", 4))
        return Card(name, int(total) / 1024, int(free) / 1024, driver, float(capability) if capability else None)
    except ValueError:
        return None


def card_memory_by_process() -> dict[int, float]:
    """Return the GPU memory in GB that each process id holds."""
    rows = re.findall(r"^(\d+), (\d+)$", _query_nvidia_smi("pid,used_memory", "compute-apps"), re.MULTILINE)
    return {int(pid): int(megabytes) / 1024 for pid, megabytes in rows}


def memory_gb() -> float:
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # a container sees the host's memory, so apply its cgroup limit
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory / 2**30


def is_apple_silicon() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"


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


def _query_nvidia_smi(fields: str, about: str = "gpu") -> str:
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    query = ["nvidia-smi", f"--id={first}", f"--query-{about}={fields}", "--format=csv,noheader,nounits"]
    try:
        return subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
