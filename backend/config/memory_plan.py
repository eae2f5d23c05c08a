"""Shares one card between the servers. Each would otherwise take nearly all of it."""

from backend.config.hardware import OLDEST_DRIVER, Card
from backend.config.profile import Profile
from backend.errors import SetupError

_RESERVE_GB = 1.5  # each process's CUDA context lies outside its share
_UNSTATED_GB = 6
_MOST_OF_A_CARD = 0.92


def plan_memory(profile: Profile, card: Card | None, own_build: bool) -> dict[str, float]:
    """Each vLLM engine's share of the card. `own_build` is an owner's vLLM, which may be for other hardware."""
    needs = {name: spec.memory_gb or _UNSTATED_GB for name, spec in profile.engines.items() if spec.runs_on_vllm}
    if not needs or (card is None and own_build):
        return {}
    if card is None:
        raise SetupError(
            f'The profile "{profile.name}" needs an NVIDIA GPU, and nvidia-smi finds none. '
            "Use --profile cpu, or remote engines."
        )
    if card.driver_is_too_old and not own_build:
        raise SetupError(f"The NVIDIA driver {card.driver} is too old for vLLM: install {OLDEST_DRIVER} or later.")
    needed = sum(needs.values())
    if needed + _RESERVE_GB > card.total_gb:
        sums = " + ".join(f"{name} {gb:g}" for name, gb in needs.items())
        raise SetupError(
            f'The profile "{profile.name}" does not fit the {card.name}: {sums} + reserve {_RESERVE_GB:g} = '
            f"{needed + _RESERVE_GB:g} GB, and it has {card.total_gb:.1f} GB. Use a smaller profile, or fewer engines."
        )
    # What is left over becomes cache for more visitors.
    usable = max(needed, min(card.total_gb - _RESERVE_GB, _MOST_OF_A_CARD * card.total_gb))
    return {name: int(1000 * gb / needed * usable / card.total_gb) / 1000 for name, gb in needs.items()}
