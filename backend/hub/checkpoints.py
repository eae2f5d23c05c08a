"""Gets a transformers checkpoint into one whole folder, from the Hub, a trainer's output or an adapter and its base."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load
from yaml import YAMLError

from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.hub.files import (
    Report,
    cached_checkpoint,
    checkpoint_bytes_to_download,
    fetch,
    fetch_checkpoint,
    is_folder,
    load_made_from,
    run_converter,
)

ADAPTER_CONFIG = "adapter_config.json"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "tekken.json", "spiece.model")
_SMALL_FILES = ("*config.json", "chat_template.*")
_IN_THE_HUBS_CACHE = re.compile(r"models--([\w.-]+?)--([\w.-]+)/snapshots/([0-9a-f]{40})")


def whole_checkpoint(spec: EngineSpec, report: Report) -> Path:
    """Downloads what is needed. An adapter is merged into a copy of its base, which every engine can serve."""
    folder = saved_model(fetch_checkpoint(spec.model, report, spec.revision))
    if not (base := base_of(spec, folder)):
        return folder
    base_folder = saved_model(fetch_checkpoint(base[0], report, base[1]))

    def merge(target: Path) -> None:
        report("Merging the adapter" if is_adapter(folder) else "Adding the base model's tokenizer", None)
        run_converter("merge", spec.model, folder, base_folder, target, int(spec.trust_remote_code))

    return load_made_from("merged", [*model_files(folder), *model_files(base_folder)], merge, lambda target: target)


def bytes_to_download(spec: EngineSpec) -> int:
    size = checkpoint_bytes_to_download(spec.model, spec.revision)
    base = base_of(spec, small_files(spec.model, spec.revision))
    return size + (checkpoint_bytes_to_download(*base) if base else 0)


def weight_bytes(model: str, revision: str | None) -> int:
    """Returns the size of a checkpoint, without downloading it."""
    folder = Path(model).expanduser() if is_folder(model) else cached_checkpoint(model, revision)
    if folder is None:
        return checkpoint_bytes_to_download(model, revision)
    folder = saved_model(folder)
    weights = list(folder.glob("*.safetensors")) or folder.glob("pytorch_model*.bin")
    return sum(file.stat().st_size for file in weights)


def languages_of(spec: EngineSpec, folder: Path) -> tuple[str, ...]:
    """Returns the languages on a model's card, or none if it has no card or names none."""
    if not (folder / "README.md").exists():
        with suppress(SetupError):
            folder = fetch(spec.model, ["README.md"], lambda *_: None, revision=spec.revision)
    try:
        named = (metadata_load(folder / "README.md") or {}).get("language") or ()
    except (OSError, ValueError, YAMLError):
        return ()
    # YAML reads Norwegian's "no" as false.
    codes = ["no" if each is False else str(each) for each in ([named] if isinstance(named, str) else named)]
    return tuple(dict.fromkeys(code[:2] for code in codes if re.fullmatch(r"[a-z]{2}([-_]\w+)?", code)))


def small_files(model: str, revision: str | None) -> Path:
    """Returns a folder that has a model's configs and chat template, and perhaps not its weights."""
    return saved_model(
        cached_checkpoint(model, revision) or fetch(model, _SMALL_FILES, lambda *_: None, ["*/*"], revision)
    )


def saved_model(folder: Path) -> Path:
    """Returns the folder itself if it holds a model, and otherwise a trainer's best or latest checkpoint in it."""
    steps = {
        int(each.name.partition("-")[2]): each
        for each in folder.glob("checkpoint-*/")
        if re.fullmatch(r"checkpoint-\d+", each.name)
    }
    saved = [each for _, each in sorted(steps.items()) if _holds_a_model(each)]
    if _holds_a_model(folder) or not saved:
        return folder
    best = Path(read_json(saved[-1] / "trainer_state.json").get("best_model_checkpoint") or "").name
    return next((each for each in saved if each.name == best), saved[-1])


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).exists() and not weight_files(folder)


def base_of(spec: EngineSpec, folder: Path) -> tuple[str, str | None] | None:
    """Returns the model and revision that complete an adapter, or a checkpoint that was saved with no tokenizer."""
    if not is_adapter(folder):
        return (spec.base, None) if spec.base and not has_tokenizer(folder) else None
    if spec.base:
        return spec.base, None
    config = read_json(folder / ADAPTER_CONFIG)
    base = str(config.get("base_model_name_or_path") or "")
    if cached := _IN_THE_HUBS_CACHE.search(base):
        return f"{cached[1]}/{cached[2]}", cached[3]
    if base and (is_folder(base) or is_hub_id(base)):
        return base, config.get("revision")
    raise missing_base(spec.model, base, "which is not on this machine")


def is_hub_id(model: str) -> bool:
    """Whether a name is a Hub id.

    One that starts with a local folder is a path, so a typo loads no stranger's model.
    """
    return bool(re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(:\w+)?", model)) and not Path(model.partition("/")[0]).exists()


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).exists() for name in TOKENIZER_FILES)


def has_chat_template(folder: Path) -> bool:
    return any(folder.glob("chat_template.*")) or bool(read_json(folder / "tokenizer_config.json").get("chat_template"))


def weight_files(folder: Path) -> list[Path]:
    """Return the safetensors files that transformers would read, ignoring any others in the folder."""
    if (whole := folder / "model.safetensors").exists():
        return [whole]
    return sorted(
        {folder / name for name in read_json(folder / "model.safetensors.index.json").get("weight_map", {}).values()}
    )


def model_files(folder: Path) -> Sequence[Path]:
    """Returns the files that serving needs, without a trainer's state, which may hold its data and its secrets."""
    kinds = (
        "*.safetensors",
        "pytorch_model*.bin",
        "adapter_model.bin",
        "*.json",
        "*.jinja",
        "*.model",
        "*.tiktoken",
        "*.py",
    )
    found = {file for kind in (*kinds, "merges.txt", "vocab.txt") for file in folder.glob(kind)}
    return sorted(file for file in found if not re.match(r"\.|trainer_state|.*_results\.json", file.name))


def read_json(file: Path) -> dict[str, Any]:
    """Returns {} for a file that is not there."""
    try:
        content = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise SetupError(f"{file} cannot be read ({error}). Download or save the model again.") from error
    return content if isinstance(content, dict) else {}


def missing_base(adapter: str, base: str, why: str) -> SetupError:
    named = f'for the base model "{base}", {why}' if base else "that names no base model"
    return SetupError(f"{adapter} is an adapter {named}. Name its base with --base-model, as a Hub id or a folder.")


def no_chat_template(model: str) -> SetupError:
    return SetupError(
        f"{model} has no chat template, as a base model has none. Name its instruction-tuned checkpoint, or put the "
        "template that it was trained with in its folder, as chat_template.jinja."
    )


def untrusted_code(model: str) -> SetupError:
    return SetupError(
        f"{model} has code of its own, which would run on this machine. If you trust it, add --trust-remote-code."
    )


def _holds_a_model(folder: Path) -> bool:
    return any(any(folder.glob(kind)) for kind in ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin"))
