"""--listen, --respond and --speak: the owner's models take the place of a profile's, each on an engine that suits."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from backend.commands.model_survey import Survey, survey
from backend.config.hardware import memory_gb
from backend.config.profile import (
    ANY_MODEL,
    EngineSpec,
    Profile,
    Role,
    built_in_profiles,
    can_name_an_engine,
    load_profile,
)
from backend.config.settings import Settings
from backend.engines.abilities import expected_capabilities
from backend.errors import SetupError
from backend.hub.checkpoints import is_hub_id

# Returns why a profile's vLLM servers cannot run, or None if they can.
CardCheck = Callable[[Profile], str | None]

_ROLES: tuple[Role, ...] = ("listen", "respond", "speak")
_APP_GB = 1.5  # the web process, with its search and its OCR
_UNSTATED_GB = 1  # for an engine whose profile gives no memory_gb


def with_own_models(profile: Profile, settings: Settings, why_no_card: CardCheck) -> Profile:
    """Reads only configs, so that a mistake is named before anything large is downloaded."""
    own = _own_specs(settings)
    if not own:
        return profile
    surveys = {name: survey(spec) for name, spec in own.items()}
    roles, sees = {spec.role for spec in own.values()}, any(each.sees for each in surveys.values())
    engines = {name: each.spec for name, each in surveys.items()}
    for name, spec in profile.engines.items():
        is_picture_model = spec.role == "respond" and _sees(spec) and not sees
        if spec.role not in roles or is_picture_model:
            free_name = name if name not in own else f"{name}-{profile.name}"
            engines[free_name] = spec.model_copy(update={"only_pictures": True}) if spec.role in roles else spec
    notes = []
    for name, found in surveys.items():
        engines, why = _placed(name, found, replace(profile, engines=engines), why_no_card)
        notes.append(f"{name} {found.spec.role}s with {found.description}, {why}.")
    return replace(profile, engines=engines, notes=tuple(notes))


def memory_note(profile: Profile) -> str:
    """Says whether the engines that use the machine's own memory fit in it, and raises if they are far from it."""
    local = {name: spec for name, spec in profile.engines.items() if spec.kind in ("embedded", "llama.cpp")}
    needs = {name: spec.memory_gb or _UNSTATED_GB for name, spec in local.items()}
    needed, there = sum(needs.values()) + _APP_GB, memory_gb()
    sums = ", ".join([*(f"{name} {gb:.1f}" for name, gb in needs.items()), f"the app {_APP_GB}"])
    need = f"The models need about {needed:.1f} GB of memory ({sums}), and this machine has {there:.1f}"
    remedy = "Name a smaller model or a GGUF file of it, or serve it elsewhere and give its URL."
    if max(needs.values(), default=0) > there:
        raise SetupError(f"{need}. {remedy}")
    return f"{need}: they fit." if needed <= there else f"Warning: {need}: they may not fit. {remedy}"


def _own_specs(settings: Settings) -> dict[str, EngineSpec]:
    bases, specs = dict(map(_name_and_model, settings.base_model)), dict[str, EngineSpec]()
    for role in _ROLES:
        for name, model in map(_name_and_model, getattr(settings, role)):
            if name in specs:
                raise SetupError(f'Two models are called "{name}". Give each its own NAME.')
            keys = _server_keys(name, model) if "://" in model else _model_keys(model, settings.trust_remote_code)
            engine = name or _unused(_default_name(keys, role), specs)
            if keys["kind"] != "remote" and (base := bases.get(engine) or bases.get("")):
                keys["base"] = _located(base)
            specs[engine] = EngineSpec(role=role, **keys, **{"title": engine} if name or "://" in model else {})
    if strangers := bases.keys() - specs.keys() - ({""} if specs else set()):
        named = f'"{min(strangers)}"' if all(strangers) else "an adapter"
        raise SetupError(f"--base-model is for {named}, which --listen, --respond and --speak do not name. Add it.")
    return specs


def _name_and_model(given: str) -> tuple[str, str]:
    name, has_name, model = given.partition("=")
    if not has_name or "/" in name or Path(given).exists():  # "runs/lr=3e-4" is a path
        name, model = "", given
    elif not (can_name_an_engine(name) and len(name) <= 80):
        raise SetupError(f'"{name}" cannot name a model. Use letters, digits, ".", "-" and "_".')
    if not model.strip():
        raise SetupError(f'"{given}" names no model. Give a Hub id, a folder, a file or a URL.')
    return name, model


def _server_keys(name: str, given: str) -> dict[str, Any]:
    url, _, model = given.partition("#")
    if urlsplit(url).scheme not in ("http", "https"):
        raise SetupError("A server's URL starts with http:// or https://. Give a Hub model as OWNER/NAME.")
    if urlsplit(url).hostname in ("huggingface.co", "hf.co"):
        raise SetupError(f"{url} is a page of the Hub. Give the model's id, as OWNER/NAME.")
    variable = re.sub(r"\W", "_", f"{name}_API_KEY".upper())
    key = {"api_key_env": variable} if name and os.environ.get(variable) else {}
    return {"kind": "remote", "model": unquote(model) or ANY_MODEL, "urls": (url,), **key}


def _model_keys(given: str, is_trusted: bool) -> dict[str, Any]:
    model, _, revision = (given, "", "") if Path(given).expanduser().exists() else given.partition("@")
    known = (spec for name in built_in_profiles() for spec in load_profile(name).engines.values())
    revision = revision or next((spec.revision for spec in known if spec.model == model), None) or ""
    keys = {"revision": revision, "trust_remote_code": is_trusted}
    return {"kind": "embedded", "model": _located(model), **{key: value for key, value in keys.items() if value}}


def _located(model: str) -> str:
    """Returns a Hub id as it is, and a path in full."""
    path = Path(model).expanduser()
    if path.exists():
        return os.path.abspath(path)  # noqa: PTH100 (a link keeps its name, which says what the file is)
    if is_hub_id(model) and path.suffix not in (".gguf", ".onnx"):
        return model
    near = sorted(each.name for each in path.parent.glob("[!.]*"))[:12] if path.parent.is_dir() else []
    has = f" {path.parent.absolute()} has: {', '.join(near)}." if near else ""
    raise SetupError(f"There is no file or folder {path.absolute()}. Check the path.{has}")


def _default_name(keys: dict[str, Any], role: Role) -> str:
    leaf = Path(keys["model"]).name.removesuffix(".gguf").removesuffix(".onnx")
    name = re.sub(r"[^\w.]+", "-", leaf).strip("-")[:70]
    return name if can_name_an_engine(name) else f"{role}-server"


def _unused(name: str, specs: dict[str, EngineSpec]) -> str:
    return next(each for each in (name, *(f"{name}-{n}" for n in range(2, len(specs) + 2))) if each not in specs)


def _sees(spec: EngineSpec) -> bool:
    expected = expected_capabilities(spec)
    return bool(expected and expected.max_pictures)


def _placed(name: str, found: Survey, profile: Profile, why_no_card: CardCheck) -> tuple[dict[str, EngineSpec], str]:
    """Moves a model to the card if it suits one, and returns the engines with the reason."""
    if not found.on_a_card:
        return profile.engines, found.why
    engines = profile.engines | {name: found.on_a_card}
    # The owner's model has more right to the card than a picture model that stayed.
    crowding = [other for other, spec in engines.items() if spec.only_pictures and spec.runs_on_vllm]
    roomier = engines | dict.fromkeys(crowding, load_profile("cpu").engines["smolvlm"])
    for choice in (engines, roomier):
        if not (why_not := why_no_card(replace(profile, engines=choice))):
            return choice, f"on {'vLLM' if found.on_a_card.kind == 'vllm' else 'vLLM-Omni'}, because the card holds it"
    if found.needs_a_card:
        raise SetupError(
            f"{found.description} runs only on a GPU, and {why_not}. Serve it elsewhere, and give its URL."
        )
    return profile.engines, f"{found.why}, because {why_not}"
