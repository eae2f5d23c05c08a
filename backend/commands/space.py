"""omnibooth space: the app as a Hugging Face Space."""

import json
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import tomlkit
from huggingface_hub import HfApi, errors, get_token

from assets import ASSETS
from backend.commands.own_models import with_own_models
from backend.commands.space_weights import why_not_on_its_card, with_weights_carried
from backend.config.gpu_plan import CONSTRAINTS, REQUIREMENTS
from backend.config.profile import ROLE_LABELS, EngineSpec, Profile, built_in_profiles, load_profile
from backend.config.settings import Settings
from backend.config.showcase import Showcase, in_some_language
from backend.documents.files import find_files
from backend.engines.abilities import abilities
from backend.errors import SetupError, first_line
from backend.gate.credits import licence_credits
from backend.gate.piper_voices import preset_name, voices_of
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.export import voice_file, write_showcase
from backend.showcase.loaded import LoadedShowcase

_CPU_TORCH = "https://download.pytorch.org/whl/cpu/torch/"
_REQUIREMENTS = ASSETS / "space" / "requirements.txt"
_SECRETS = ("api_key", "auth", "operator_key")
# The rest of the settings describe this machine, not the Space.
_TRAVELLING = re.compile(r"consent|frame_ancestors|max_\w+|\w+_seconds|public_\w+")
_LISTED_APART = {"title", "system_prompt", "logo", "documents", "faq"}
_OFFERS = {
    "talk": "Ask aloud or type, and hear the answer while it is being written.",
    "pictures": "Show a picture, and ask about it.",
    "transcribe": "Have a recording written out, with its error rate.",
    "voices": "Have a text read aloud, in a ready voice or, with your consent, in your own.",
    "compare": "Give one input to two models, and vote.",
    "engine_room": "Watch the models serve everyone at once.",
}


def space(
    settings: Settings,
    name: str,
    gpu: bool,
    private: bool,
    dry_run: Path | None,
    yes: bool = False,
    publish_weights: bool = False,
) -> None:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII):
        raise SetupError(f'"{name}" cannot name a Space. Write it as OWNER/NAME.')
    chosen = settings.profile if settings.profile != "auto" else "gpu" if gpu else "cpu-large"
    named, edited = load_profile(chosen), EditedShowcase.open(settings)
    profile = with_own_models(named, settings, partial(why_not_on_its_card, gpu=gpu))
    showcase = edited.showcase
    LoadedShowcase.read(showcase)  # a document or a voice that cannot be used is better refused here than there
    if not gpu and any(spec.runs_on_vllm for spec in profile.engines.values()):
        raise SetupError(f'The profile "{profile.name}" needs a GPU. Add --gpu.')
    if llamas := [name for name, spec in profile.engines.items() if spec.kind == "llama.cpp"]:
        raise SetupError(f"A Space has no llama-server to run {llamas[0]}. Use --profile cpu, --gpu or remote engines.")
    carried, weights = with_weights_carried(profile, may_be_published=private or publish_weights)
    if dry_run and dry_run.exists() and not (dry_run.is_dir() and not any(dry_run.iterdir())):
        raise SetupError(f"{dry_run} is not an empty folder. Name a new one.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = dry_run or Path(scratch)
        _write_files(folder, carried, showcase, gpu)
        for target, source in weights.items():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / target)
        for warning in find_files(edited.file.documents)[1]:
            print(warning)
        variables = {
            key: str(getattr(settings, key)) for key in settings.model_fields_set if _TRAVELLING.fullmatch(key)
        }
        variables["profile"] = chosen
        if chosen not in built_in_profiles() or carried.engines != named.engines:
            tables = {name: spec.model_dump(mode="json", exclude_unset=True) for name, spec in carried.engines.items()}
            (folder / "profile.toml").write_text(tomlkit.dumps({"engines": tables}), "utf-8")
            variables["profile"] = "profile.toml"
        secrets = {key: secret.get_secret_value() for key in _SECRETS if (secret := getattr(settings, key))}
        if not private:
            print(_exposure(settings, edited, chosen, weights), flush=True)
            if not (dry_run or yes):
                _ask_to_publish(name)
        if dry_run:
            print(f"Wrote {folder}.")
        else:
            _publish(name, folder, gpu, private, variables, secrets)
            print(f"Published https://huggingface.co/spaces/{name}.")
    listed = [*(f"{_variable(key)}={value}" for key, value in variables.items()), *map(_variable, secrets)]
    print(f"{'Publishing would set' if dry_run else 'It has'} these variables and secrets: {', '.join(listed)}.")
    if showcase.keep_log:
        print("A Space's disk is wiped at each restart, and the log with it. Export it from the console in time.")
    if private and secrets:
        print("A private Space takes the Authorization header for itself. Clients send the booth's key as X-API-Key.")
    if gpu:
        print("Choose a card of 24 GB or more in the Space's settings. It is paid for, so that is left to you.")
    if profile.notes:
        print("If one of your models is private or gated on the Hub, add a secret HF_TOKEN there that can read it.")
    if keys := [spec.api_key_env for spec in profile.engines.values() if spec.api_key_env]:
        print(f"Add the secrets of your remote engines there yourself: {', '.join(keys)}.")


def _exposure(settings: Settings, edited: EditedShowcase, profile: str, weights: dict[Path, Path]) -> str:
    """Lists what of the owner's will become public."""
    showcase = edited.showcase

    def named(*files: Path | None) -> list[str]:
        theirs = (file for file in files if file and not file.is_relative_to(ASSETS))
        return [
            file.name + (" (from the console)" if file.is_relative_to(edited.store.folder) else "") for file in theirs
        ]

    listed = {
        "the title": [showcase.title],
        "the system prompt": [showcase.system_prompt] if "system_prompt" in showcase.model_fields_set else [],
        "the logo": named(showcase.logo),
        "the documents, whole": named(*find_files(showcase.documents)[0]),
        "the voice, with its recording": named(voice_file(showcase)),
        "the examples' files": named(*(file for each in showcase.examples for file in (each.audio, each.picture))),
        "your answers to": [entry.questions[0] for entry in showcase.faq],
        "the other settings": sorted(showcase.model_fields_set - _LISTED_APART),
        "the profile": [profile],
        "the weights in": sorted({str(source.parent) for source in weights.values()}),
    }
    despite = ", even though the booth is locked" if settings.locked else ""
    lines = [f"  {what}: {'; '.join(map(_on_one_line, items))}" for what, items in listed.items() if items]
    warning = f"Warning: a Space's files are public{despite}. Anyone can read:"
    return "\n".join([warning, *lines, "Add --private to hide a new Space."])


def _on_one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _ask_to_publish(name: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        return  # a script cannot answer
    with suppress(EOFError):
        if input(f"Publish these as {name}? [y/N] ").strip().lower() in ("y", "yes"):
            return
    raise SetupError("Nothing was published.")


def _write_files(folder: Path, profile: Profile, showcase: Showcase, gpu: bool) -> None:
    root = ASSETS.parent
    for package in ("assets", "backend", "ui"):
        shutil.copytree(root / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(root / "app.py", folder)
    for file in (ASSETS / "space" / "LICENSE", _REQUIREMENTS):
        shutil.copy(file, folder)
    if gpu:
        for file in (ASSETS / "space" / "Dockerfile", REQUIREMENTS, CONSTRAINTS):
            shutil.copy(file, folder)
    else:  # the Hub installs this file first. PyPI's torch would bring 2.7 GB of CUDA
        (folder / "pre-requirements.txt").write_text(f"--find-links {_CPU_TORCH}\ntorch=={_pin('torch')}\n")
    write_showcase(folder / "assets", showcase)  # which takes the place of the built-in one
    (folder / "README.md").write_text(_front_page(profile, showcase, gpu), "utf-8")


def _front_page(profile: Profile, showcase: Showcase, gpu: bool) -> str:
    models = {name: _hub_models(spec) for name, spec in profile.engines.items()}
    matter: dict[str, object] = {"title": showcase.title, "emoji": "🎙️", "colorFrom": "indigo", "colorTo": "purple"}
    if gpu:
        matter |= {"sdk": "docker", "app_port": 7860, "suggested_hardware": "l4x1", "startup_duration_timeout": "1h"}
    else:
        matter |= {"sdk": "gradio", "sdk_version": _pin("gradio"), "python_version": "3.11", "app_file": "app.py"}
    matter["models"] = list(dict.fromkeys(model for found in models.values() for model in found))
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in matter.items()]  # JSON is YAML
    rows = [
        f"| {ROLE_LABELS[spec.role]} | "
        + (
            ", or else ".join(f"[{m}](https://huggingface.co/{m})" for m in models[name])
            or _as_text(spec.title or Path(spec.model).name)
        )
        + " |"
        for name, spec in profile.engines.items()
    ]
    able = abilities([(spec, None) for spec in profile.engines.values()])
    lacking = {
        tab for tab, need in (("pictures", "see"), ("transcribe", "hear"), ("voices", "speak")) if need not in able
    }
    offers = [f"- {_OFFERS[tab]}" for tab in dict.fromkeys(showcase.tabs) if tab in _OFFERS.keys() - lacking]
    about_the_models = [
        "A live demo of open speech and vision models, made with Omnibooth. Its answers and voices are an AI's.",
        "\n".join(offers),
        "\n".join(["| Job | Model |", "|---|---|", *rows]),
    ]
    paragraphs = [
        "\n".join(["---", *lines, "---"]),
        f"# {_as_text(showcase.title)}",
        _as_text(showcase.tagline) if "tagline" in showcase.model_fields_set or not showcase.documents else "",
        *(_about_the_product(showcase) if showcase.documents or showcase.pitch else about_the_models),
        *licence_credits(name for spec in profile.engines.values() for name in _credited_names(spec)),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _credited_names(spec: EngineSpec) -> list[str]:
    at_start, on_demand = voices_of(spec) if "piper" in spec.model.lower() else ((), {})
    return [spec.model, *map(preset_name, (*at_start, *on_demand.values()))]


def _about_the_product(showcase: Showcase) -> list[str]:
    pitch = in_some_language(showcase.pitch, showcase.first_language) if showcase.pitch else ""
    questions = [f"- {_as_text(each.label)}" for each in showcase.examples if not each.picture]
    return [
        _as_text(pitch),
        f"Ask {_as_text(showcase.assistant)} about it, aloud or in writing. It is an AI, and can make mistakes.",
        "\n".join(questions),
        f"[Privacy](<{quote(showcase.privacy_url, safe=':/?#&=%')}>)" if showcase.privacy_url else "",
    ]


def _pin(package: str) -> str:
    return str(re.findall(rf"^{package}(?:\[.*?\])?==(\S+)", _REQUIREMENTS.read_text(), re.MULTILINE)[0])


def _hub_models(spec: EngineSpec) -> list[str]:
    names = (re.split("[@:]", model)[0] for model in (spec.model, spec.fallback) if model)
    return [name for name in names if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)]


def _as_text(text: str) -> str:
    """Escapes text for Markdown."""
    return re.sub(r"([\\`*_\[\]<>|#&~])", r"\\\1", " ".join(text.split()))


def _publish(
    name: str, folder: Path, gpu: bool, private: bool, variables: dict[str, str], secrets: dict[str, str]
) -> None:
    if not get_token():
        raise SetupError("Publishing needs a token that may write. Set HF_TOKEN, or run `hf auth login`.")
    hub = HfApi()
    try:
        hub.create_repo(
            name, repo_type="space", space_sdk="docker" if gpu else "gradio", private=private, exist_ok=True
        )
        if private and not hub.space_info(name).private:  # it was there already
            raise SetupError(f"{name} exists and is public. Make it private in its settings, or name a new Space.")
        # Before the files, so that a locked booth never runs unlocked.
        for key, value in secrets.items():
            hub.add_space_secret(name, _variable(key), value)
        for key, value in variables.items():
            hub.add_space_variable(name, _variable(key), value)
        outdated = ["assets/*", "backend/*", "ui/*"]
        hub.upload_folder(repo_id=name, repo_type="space", folder_path=folder, delete_patterns=outdated)
    except SetupError:
        raise
    except Exception as error:  # the Hub's client passes on whatever its transport raises
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == HTTPStatus.PAYMENT_REQUIRED:
            raise SetupError(
                f"The Hub runs a Space like {name} only for a paid plan (PRO, or Team for an organisation): "
                "subscribe at https://huggingface.co/pro, or show the booth from this machine with --share."
            ) from error
        reason = first_line(error, 200)
        raise SetupError(
            f"The Hub did not take {name} ({reason}). Check the name, your token and the network."
        ) from error


def _variable(setting: str) -> str:
    return f"OMNIBOOTH_{setting.upper()}"
