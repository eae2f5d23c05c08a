"""--profile auto: the best built-in profile that this machine can start."""

import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec

from backend.commands.own_models import memory_note, with_own_models
from backend.config.gpu_plan import plan_gpu
from backend.config.hardware import Card, is_apple_silicon, memory_gb, usable_cores
from backend.config.profile import Profile, load_profile
from backend.config.settings import Settings, on_a_space
from backend.engines.kinds.llama_cpp import GET_LLAMA_CPP
from backend.errors import SetupError
from backend.hub.files import can_open

# Gated base models that a built-in profile's model needs and has no fallback for.
_BUILT_ON_GATED = {"fixie-ai/ultravox-v0_6-llama-3_1-8b": "meta-llama/Llama-3.1-8B-Instruct"}
# In GB. Machines report a little less memory than their nominal size.
_CPU_LARGE_MEMORY = 14
_LAPTOP: dict[str, float] = {"memory": 14, "cores": 6, "card": 5.5}
_WORKSTATION: dict[str, float] = {"memory": 30, "cores": 12, "card": 14}


def choose_profile(settings: Settings, card: Card | None) -> Profile:
    """Returns the profile to run, with the owner's own models in it. It says how each of those will be served."""

    def why_no_card(profile: Profile) -> str | None:
        if card is None:
            return "no NVIDIA GPU was found"
        try:
            plan_gpu(profile, card, settings.vllm_env)
        except SetupError as error:
            return f"vLLM cannot run it here ({str(error).rstrip('.')})"
        return None

    profile = with_own_models(_named_or_best(settings, card), settings, why_no_card)
    if profile.notes:
        print(*profile.notes, memory_note(profile), sep="\n", file=sys.stderr, flush=True)
    return profile


def _named_or_best(settings: Settings, card: Card | None) -> Profile:
    if settings.profile != "auto":
        return load_profile(settings.profile)
    why = "no NVIDIA GPU was found"
    for name in ("gpu-full", "gpu") if card else ():
        assert card
        try:
            plan_gpu(profile := load_profile(name), card, settings.vllm_env)
        except SetupError as error:
            why = f"vLLM cannot run here ({str(error).rstrip('.')})"
        else:
            return _without_gated(replace(profile, why=f"the {card.name} has {card.free_gb:.0f} GB free"))
    name, why = _without_vllm(card, why)
    return replace(load_profile(name), why=why)


def _without_gated(profile: Profile) -> Profile:
    for name, spec in profile.engines.items():
        if (gated := _BUILT_ON_GATED.get(spec.model)) and not can_open(gated):
            profile = replace(
                profile,
                engines={other: kept for other, kept in profile.engines.items() if other != name},
                why=f"{profile.why}. {name} is left out until HF_TOKEN opens https://huggingface.co/{gated}",
            )
    return profile


def _without_vllm(card: Card | None, why: str) -> tuple[str, str]:
    def meets_minimum(least: dict[str, float]) -> bool:
        is_quick = is_apple_silicon() or (usable_cores() >= least["cores"] and not on_a_space())
        return is_quick and memory_gb() >= least["memory"]

    suits_laptop = meets_minimum(_LAPTOP) or bool(card and card.free_gb >= _LAPTOP["card"])
    if suits_laptop and shutil.which("llama-server"):
        return "laptop", f"{why}, but this machine can run Gemma 4 on llama.cpp"
    if card and card.has_bfloat16 and not card.driver_is_too_old:
        suits_workstation = card.free_gb >= _WORKSTATION["card"]
    else:
        suits_workstation = not card and meets_minimum(_WORKSTATION)
    if suits_workstation and find_spec("torchvision") and find_spec("timm"):
        return "workstation", f"{why}, but this machine can hold Gemma 4 itself"
    memory = memory_gb()
    name, model = ("cpu-large", "Granite 3.3 2B") if memory >= _CPU_LARGE_MEMORY else ("cpu", "SmolLM2-360M")
    why = f"{why}, and {memory:.0f} GB of memory suits {model}"
    if suits_laptop:
        why += f". This machine could run Gemma 4: put llama-server on PATH ({GET_LLAMA_CPP})"
    return name, why
