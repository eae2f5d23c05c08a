"""Whether a profile's vLLM servers can run on this machine, and how they share its card."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from assets import ASSETS
from backend.config.hardware import BFLOAT16_FROM, OLDEST_DRIVER, Card
from backend.config.profile import EngineSpec, Profile
from backend.errors import SetupError

REQUIREMENTS, CONSTRAINTS = ASSETS / "requirements-gpu.txt", ASSETS / "constraints-gpu.txt"

# Qwen3-TTS's second stage, which decodes codec tokens to audio. vLLM-Omni neither measures nor limits its memory.
DECODER_GB = 2.5
CONTEXT_GB = 0.5  # a process's CUDA context, which lies outside its share
RESERVE_GB = 3 * CONTEXT_GB
_MARGIN_GB = 1  # never given to the KV cache, because Qwen3-TTS's CUDA graphs lie outside its share
_DEFAULT_ENGINE_GB = 6
_MAX_CARD_SHARE = 0.92
_NEWEST_PYTHON = (3, 13)  # that vLLM-Omni installs on
_FIND_HEADER = "import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path('include') + '/Python.h'))"


def need_gb(spec: EngineSpec) -> float:
    return spec.memory_gb or _DEFAULT_ENGINE_GB


def plan_gpu(profile: Profile, card: Card | None, vllm_env: Path | None) -> dict[str, float]:
    """Return the GPU memory in GB for each vLLM engine. `vllm_env` is an environment that already has vLLM."""
    needs = {name: need_gb(spec) for name, spec in profile.engines.items() if spec.runs_on_vllm}
    own_build = vllm_env is not None and not _has_pinned_vllm(vllm_env)  # a custom build may be for other hardware
    if not needs or (card is None and own_build):
        return {}
    if card is None:
        raise SetupError(
            f'The profile "{profile.name}" needs an NVIDIA GPU, and nvidia-smi finds none: '
            "use --profile laptop, --profile cpu or remote engines."
        )
    if not own_build:
        _check_card(profile, card)
    needed = sum(needs.values())
    if needed + RESERVE_GB > card.free_gb:
        sums = " + ".join(f"{name} {gb:g}" for name, gb in needs.items())
        would_fit = needed + RESERVE_GB <= card.total_gb - CONTEXT_GB
        remedy = "close the programs that nvidia-smi lists" if would_fit else "use a smaller profile, or fewer engines"
        raise SetupError(
            f'The profile "{profile.name}" needs {sums} + reserve {RESERVE_GB:g} = {needed + RESERVE_GB:g} GB, '
            f"and the {card.name} has {card.free_gb:.1f} of {card.total_gb:.1f} GB free: {remedy}."
        )
    if not own_build:
        _check_compiler(str(vllm_env.expanduser() / "bin" / "python") if vllm_env else python_for_vllm())
    # Spare memory becomes KV cache, which serves more visitors.
    usable = max(needed, min(card.free_gb - RESERVE_GB - _MARGIN_GB, _MAX_CARD_SHARE * card.total_gb))
    return {name: gb / needed * usable for name, gb in needs.items()}


def python_for_vllm() -> str:
    """Return the app's own Python or, if that is too new for vLLM-Omni, an older one on PATH."""
    if sys.version_info[:2] <= _NEWEST_PYTHON:
        return sys.executable
    if older := next(filter(None, (shutil.which(f"python3.{minor}") for minor in (13, 12, 11))), None):
        return older
    raise SetupError(
        f"vLLM-Omni does not run on Python {sys.version_info[0]}.{sys.version_info[1]}: "
        "install python3.13 or python3.12 beside it, on PATH."
    )


def _has_pinned_vllm(environment: Path) -> bool:
    """Whether an environment has the app's pinned vLLM wheel, as the Docker image does. Other builds have a suffix."""
    folders = [str(folder) for folder in environment.expanduser().glob("lib*/python*/*-packages")]
    pins = REQUIREMENTS.read_text().splitlines()
    return any(f"vllm[audio]=={found.version}" in pins for found in distributions(name="vllm", path=folders))


def _check_card(profile: Profile, card: Card) -> None:
    if card.driver_is_too_old:
        raise SetupError(f"The NVIDIA driver {card.driver} is too old for vLLM: install {OLDEST_DRIVER} or later.")
    # Without bfloat16 vLLM falls back to float16, and Qwen3-TTS refuses to start. An explicit --dtype skips this check.
    specs = [spec for spec in profile.engines.values() if spec.runs_on_vllm]
    wants_bfloat16 = any(not any(word.startswith("--dtype") for word in spec.args) for spec in specs)
    if wants_bfloat16 and not card.has_bfloat16:
        raise SetupError(
            f"The {card.name} has compute capability {card.compute_capability}, and these models need bfloat16, "
            f"from {BFLOAT16_FROM}: use --profile laptop, or a newer card."
        )


def _check_compiler(python: str) -> None:
    """Check for a C compiler and Python.h. Triton builds a C extension when vLLM starts on a new machine."""
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise SetupError("vLLM needs a C compiler, and none is on PATH: install one (apt install build-essential).")
    if subprocess.run([python, "-c", _FIND_HEADER], check=False).returncode:
        raise SetupError(f"vLLM needs Python.h, and {python} has none: install its headers (apt install python3-dev).")
