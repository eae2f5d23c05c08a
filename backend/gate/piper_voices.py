"""Which of Piper's voices an engine has. Each of ours may be used commercially: docs/models.md has their licences."""

import glob
from pathlib import Path

from backend.config.profile import EngineSpec

_DEFAULT_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
_VOICES_ON_DEMAND = {
    "es": "es_ES-davefx-medium",
    "fr": "fr_FR-siwis-medium",
    "de": "de_DE-thorsten-medium",
    "it": "it_IT-serena-medium",
    "pt": "pt_BR-cadu-medium",
}


def voices_of(spec: EngineSpec) -> tuple[tuple[str, ...], dict[str, str]]:
    """Returns the names of the files to load at start, and of those to fetch on demand by their language."""
    if spec.model.endswith(".onnx"):
        return (glob.escape(Path(spec.model).stem),), {}
    if spec.voices or Path(spec.model).expanduser().exists():
        return tuple(spec.voices) or ("*",), {}
    return _DEFAULT_VOICES, _VOICES_ON_DEMAND


def preset_name(file_name: str) -> str:
    """A file is called LOCALE-NAME-QUALITY."""
    return file_name.split("-")[1] if file_name.count("-") == 2 else file_name
