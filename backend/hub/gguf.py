"""Finds the GGUF files that a profile's model names: in a folder, or on the Hub."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from huggingface_hub import HfApi

from backend.errors import SetupError
from backend.gate.identify import family_from_path
from backend.hub.files import Report, explained, fetch, fetch_size, is_folder, receipt

# The best trade of size for quality first. An encoder is small, so it keeps more bits.
_MODEL_QUANTS = ("Q4_K_M", "Q4_0", "Q5_K_M", "Q8_0", "F16", "BF16")
_ENCODER_QUANTS = ("Q8_0", "F16", "BF16", "F32")
_NOT_A_MODEL = re.compile(r"mmproj|imatrix|(^|[-_.])(mtp|eagle3|dflash|draft)[-_.]", re.IGNORECASE)
_SHARD = re.compile(r"-(\d{5})-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True)
class GgufFiles:
    model: Path
    mmproj: Path | None  # the encoder of pictures and sound


def fetch_gguf(model: str, revision: str | None, report: Report) -> GgufFiles:
    """Find or download a GGUF model and its encoder. `model` is a file, a folder, or HUB_ID[:QUANT]."""
    if local := _local_files(model):
        return local
    names = _names_on_the_hub(model, revision)
    folder = fetch(model.partition(":")[0], names, report, revision=revision)
    _listing(model, revision).write_text(json.dumps(names))
    return GgufFiles(folder / names[0], folder / names[-1] if _is_encoder(names[-1]) else None)


def gguf_bytes_to_download(model: str, revision: str | None) -> int:
    if _local_files(model):
        return 0
    return fetch_size(model.partition(":")[0], _names_on_the_hub(model, revision), revision=revision)


def gguf_bytes_and_encoder(model: str, revision: str | None) -> tuple[int, bool]:
    """Returns a model's size, and whether it has an encoder, without downloading it."""
    if size := gguf_bytes_to_download(model, revision):
        return size, _is_encoder(_names_on_the_hub(model, revision)[-1])
    files = fetch_gguf(model, revision, lambda *_: None)
    whole = _SHARD.sub("", files.model.name)
    parts = [
        each for each in files.model.parent.iterdir() if _SHARD.sub("", each.name) == whole or each == files.mmproj
    ]
    return sum(each.stat().st_size for each in parts), bool(files.mmproj)


def choose_files(model: str, names: list[str]) -> list[str]:
    """Choose one quantisation of a repository's model. Return its shards, and then its encoder if it has one."""
    names = sorted(name for name in names if name.endswith(".gguf"))
    models = [name for name in names if _is_model(name)]
    if quant := model.partition(":")[2]:
        if not (matching := [name for name in models if _has_quant(name, quant)]):
            raise SetupError(f"{model} is not there. Name the quantisation of one of: {', '.join(models[:12])}.")
        models = matching
    if not models:
        raise SetupError(f"{model} holds no GGUF model. Name a repository or a folder that has a .gguf file.")
    best = _preferred(models, _MODEL_QUANTS)
    shards = [name for name in names if _SHARD.sub("", name) == _SHARD.sub("", best)]
    encoders = [name for name in names if _is_encoder(name)]
    return [*shards, _preferred(encoders, _encoder_quants(f"{model.partition(':')[0]}/{best}"))] if encoders else shards


def _local_files(model: str) -> GgufFiles | None:
    path = Path(model).expanduser().absolute()
    if not (is_folder(model) or path.suffix == ".gguf"):
        return None
    if not path.exists():
        raise SetupError(f'There is no file {path}. Fix "model" in the profile.')
    folder = path if path.is_dir() else path.parent
    names = sorted(file.name for file in folder.glob("[!.]*.gguf"))  # macOS leaves "._" files on foreign disks
    models, encoders = [name for name in names if _is_model(name)], [name for name in names if _is_encoder(name)]
    if path.is_dir():
        if len(models) != 1:
            raise SetupError(
                f"{path} should hold one GGUF model, and holds {', '.join(models) or 'none'}. "
                'Give "model" the path of one .gguf file.'
            )
        path = folder / models[0]
    elif len({_without_quant(name) for name in models}) > 1:  # another model's encoder would not fit
        encoders = [name for name in encoders if _without_quant(path.name) in name.lower()]
    return GgufFiles(path, folder / _preferred(encoders, _encoder_quants(str(path))) if encoders else None)


def _names_on_the_hub(model: str, revision: str | None) -> list[str]:
    """Return the repository's files to download. After a download, the saved listing avoids the network."""
    if (known := _listing(model, revision)).exists():
        return list(json.loads(known.read_text()))
    repository = model.partition(":")[0]
    with explained(repository):
        names = HfApi().list_repo_files(repository, revision=revision)
    return choose_files(model, names)


def _listing(model: str, revision: str | None) -> Path:
    """Return the file that records which files were chosen. Its name depends on the preferred encoder quantisation."""
    preferred = _encoder_quants(model.partition(":")[0])[0]
    return receipt(model, ["gguf"] if preferred == _ENCODER_QUANTS[0] else ["gguf", preferred], revision)


def _encoder_quants(path: str) -> tuple[str, ...]:
    family = family_from_path(path, "respond")
    return (family.gguf_encoder, *_ENCODER_QUANTS) if family else _ENCODER_QUANTS


def _is_model(name: str) -> bool:
    """Whether this is a model's only file, or the first of its shards."""
    shard = _SHARD.search(name)
    return not _NOT_A_MODEL.search(PurePosixPath(name).name) and (shard is None or int(shard[1]) == 1)


def _is_encoder(name: str) -> bool:
    return "mmproj" in PurePosixPath(name).name.lower()


def _has_quant(name: str, quant: str) -> bool:
    return bool(re.search(rf"[-_.]{re.escape(quant)}[-.]", name, re.IGNORECASE))


def _without_quant(name: str) -> str:
    return re.sub(r"([-_.](ud-)?(i?q\d\w*|b?f\d+))?\.gguf$", "", _SHARD.sub("", name).lower())


def _preferred(names: list[str], quants: tuple[str, ...]) -> str:
    return next((name for quant in quants for name in names if _has_quant(name, quant)), names[0])
