"""Identifies a checkpoint's family and variant from its metadata or, failing that, from its path."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backend.config.profile import EngineSpec, Role
from backend.errors import SetupError
from backend.gate.capabilities import Task
from backend.gate.families import FAMILIES, Family, family_named, unknown_responder

Metadata = Mapping[str, Any]

_TASKS_IN_METADATA = {"base": Task.CLONE, "custom_voice": Task.PRESET, "voice_design": Task.DESIGN}
_TASKS_IN_PATHS = {
    "base": Task.CLONE,
    "customvoice": Task.PRESET,
    "custom-voice": Task.PRESET,
    "voicedesign": Task.DESIGN,
    "voice-design": Task.DESIGN,
}


def read_metadata(folder: Path) -> Metadata:
    try:
        metadata = json.loads((folder / "config.json").read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SetupError(f"{folder / 'config.json'} cannot be read ({error}). Download the model again.") from error
    return metadata if isinstance(metadata, dict) else {}


def family_from_metadata(spec: EngineSpec, metadata: Metadata) -> Family | None:
    """Return the family that the profile names, or else the one that the checkpoint's config.json implies."""
    if spec.family:
        return family_named(spec.family, spec.role)
    model_type = metadata.get("model_type")
    for family in FAMILIES.values():
        if model_type in family.model_types:
            if family.role != spec.role:
                raise SetupError(f'{spec.model} is for the role "{family.role}", not "{spec.role}". Name another.')
            return family
    if not model_type:
        return None
    if spec.role == "respond":
        return unknown_responder("vision_config" in metadata, "audio_config" in metadata)
    return FAMILIES["recogniser" if spec.role == "listen" else "synthesiser"]


def family_from_path(path: str, role: Role) -> Family | None:
    names = {name: family for family in FAMILIES.values() if family.role == role for name in family.path_names}
    for part in _parts_from_the_leaf(path):
        # An Ultravox checkpoint's name includes its backbone's. The first match is right: Ultravox's row is earlier.
        if found := [family for name, family in names.items() if f"-{name}-" in f"-{part}-"]:
            return found[0]
    return None


def family_from_template(template: str) -> Family | None:
    # Gemma 3n's template has Gemma 3's marks too. The last match is right: Gemma 3n's row is later.
    found = [family for family in FAMILIES.values() if any(mark in template for mark in family.template_marks)]
    return found[-1] if found else None


def task_from_metadata(spec: EngineSpec, metadata: Metadata) -> Task | None:
    stated = _TASKS_IN_METADATA.get(str(metadata.get("tts_model_type")).lower())
    return agreed_task(spec, stated)


def agreed_task(spec: EngineSpec, found: Task | None) -> Task | None:
    """Return the checkpoint's task, or else the profile's variant. Raise if they contradict each other."""
    if spec.variant and found and found != spec.variant:
        raise SetupError(f'The profile says variant = "{spec.variant}", but {spec.model} is {found}. Remove the key.')
    return found or (Task(spec.variant) if spec.variant else None)


def task_from_path(path: str) -> Task | None:
    for part in _parts_from_the_leaf(path):
        # "base" is a common word, so it counts only at the end of a name or in a Qwen3-TTS checkpoint's name.
        found = {
            task
            for name, task in _TASKS_IN_PATHS.items()
            if f"-{name}-" in f"-{part}-" and (name != "base" or "-tts-" in f"-{part}" or f"-{part}".endswith("-base"))
        }
        if found:
            return found.pop() if len(found) == 1 else None
    return None


def _parts_from_the_leaf(path: str) -> list[str]:
    """Split a path into its components, last first, in lower case and with "-" for every delimiter."""
    return [re.sub(r"[\W_]+", "-", part.lower()) for part in reversed(re.split(r"[/\\]", path))]
