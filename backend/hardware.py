"""What this machine has, and which profile suits it."""

import subprocess
from dataclasses import dataclass, replace

from backend.profile import Profile, load_profile

# Cards report a little less than their name says.
_PROFILE_FROM_GB = (("gpu-full", 75), ("gpu", 21))


@dataclass(frozen=True)
class Card:
    name: str
    total_gb: float
    driver: str


def find_cards() -> list[Card]:
    """NVIDIA cards, by asking the driver: the web process imports no torch."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [[field.strip() for field in line.rsplit(",", 2)] for line in lines]
    return [Card(row[0], int(row[1]) / 1024, row[2]) for row in rows if len(row) == 3 and row[1].isdigit()]


def choose_profile(name_or_file: str) -> Profile:
    if name_or_file != "auto":
        return load_profile(name_or_file)
    return replace(load_profile("cpu"), why="no NVIDIA GPU was found")
