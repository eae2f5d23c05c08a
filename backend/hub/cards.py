"""What a model's card and files say of it: its size, its licence and where to read more."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import metadata_load
from safetensors import SafetensorError, safe_open
from yaml import YAMLError

from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.hub.checkpoints import base_of, is_hub_id, saved_model, weight_files
from backend.hub.files import fetch


@dataclass(frozen=True)
class ModelCard:
    size: str = ""
    licence: str = ""
    url: str = ""


def card_of(spec: EngineSpec) -> ModelCard:
    """Returns a model's size, licence and link. What cannot be found out is left empty."""
    size, licence, url = "", spec.licence or "", spec.card or ""
    if (path := Path(spec.model).expanduser()).is_file():
        return ModelCard(f"{path.stat().st_size / 1e9:.2g} GB", licence, url)
    if spec.kind != "remote":
        model = spec.model if path.exists() else spec.model.partition(":")[0]  # without a GGUF's quantisation
        url = url or (f"https://huggingface.co/{model}" if is_hub_id(model) else "")
        with suppress(SetupError, OSError, ValueError, YAMLError, SafetensorError):
            folder = _folder(model, spec.revision)
            base = base_of(spec, saved_model(folder))
            size = _parameters(saved_model(folder)) or (_parameters(_folder(*base)) if base else "")
            about = metadata_load(folder / "README.md") or {}
            licence = licence or str(about.get("license_name") or about.get("license") or "")
    return ModelCard(size, licence, url)


def _folder(model: str, revision: str | None) -> Path:
    return fetch(model, ["README.md"], lambda *_: None, revision=revision)


def _parameters(folder: Path) -> str:
    count = 0
    for file in weight_files(folder):
        with safe_open(file, "numpy") as weights:
            count += sum(math.prod(weights.get_slice(name).get_shape()) for name in weights.keys())  # noqa: SIM118
    return f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M" if count else ""
