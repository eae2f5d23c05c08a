"""What this machine has, and which profile suits it."""

import os
import platform
import subprocess
from dataclasses import dataclass, replace
from importlib.util import find_spec

import psutil

from backend.config.profile import Profile, load_profile
from backend.config.settings import on_a_space

# vLLM 0.30 is built for CUDA 13.
OLDEST_DRIVER = 580
# Cards report a little less than their name says.
_PROFILE_FROM_GB = (("gpu-full", 75), ("gpu", 21.5))
_WORKSTATION_GB, _WORKSTATION_CARD_GB, _WORKSTATION_CORES = 30, 14, 12


@dataclass(frozen=True)
class Card:
    name: str
    total_gb: float
    driver: str

    @property
    def driver_is_too_old(self) -> bool:
        return int(self.driver.partition(".")[0]) < OLDEST_DRIVER


def find_card() -> Card | None:
    """The first NVIDIA card that CUDA would use, by asking the driver: the web process imports no torch."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    query = [
        "nvidia-smi",
        f"--id={first}",
        "--query-gpu=name,memory.total,driver_version",
        "--format=csv,noheader,nounits",
    ]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
        name, megabytes, driver = (field.strip() for field in answer.strip().rsplit(",", 2))
        return Card(name, int(megabytes) / 1024, driver)
    except (OSError, subprocess.SubprocessError, ValueError):
        return None


def choose_profile(name_or_file: str, card: Card | None) -> Profile:
    if name_or_file != "auto":
        return load_profile(name_or_file)
    name, why = _best_profile(card)
    return replace(load_profile(name), why=why)


def _best_profile(card: Card | None) -> tuple[str, str]:
    if card is None:
        why = "no NVIDIA GPU was found"
    elif card.driver_is_too_old:
        return (
            "cpu",
            f"the NVIDIA driver {card.driver} is too old for the GPU profiles: install {OLDEST_DRIVER} or later",
        )
    elif fitting := [name for name, least in _PROFILE_FROM_GB if card.total_gb >= least]:
        return fitting[0], f"the {card.name} has {card.total_gb:.0f} GB"
    else:
        why = f"the {card.name} has {card.total_gb:.0f} GB, and the gpu profile needs a 24 GB card"
    is_quick = platform.system() == "Darwin" and platform.machine() == "arm64"
    is_quick |= (psutil.cpu_count(logical=False) or 1) >= _WORKSTATION_CORES and not on_a_space()
    is_roomy = psutil.virtual_memory().total / 2**30 >= _WORKSTATION_GB
    if not (card.total_gb >= _WORKSTATION_CARD_GB if card else is_quick and is_roomy):
        return "cpu", why
    if find_spec("torchvision") and find_spec("timm"):
        return "workstation", f"{why}, but this machine can hold Gemma 4 itself"
    return "cpu", f"{why}. This machine could run Gemma 4: run `make workstation`, then start again"
