"""Model files, from the Hugging Face Hub or from a folder, with progress."""

import hashlib
import io
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import cached_assets_path, errors, get_hf_file_metadata, get_token, hf_hub_url, snapshot_download
from tqdm import tqdm

from backend.errors import SetupError, first_line

# A progress callback: takes what is happening, and the fraction done (0 to 1) if that is known.
Report = Callable[[str, float | None], None]
Model = TypeVar("Model")

logger = logging.getLogger(__name__)

_CHECKPOINT_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.py", "*.tiktoken")
_SAFETENSORS = (*_CHECKPOINT_FILES, "*.safetensors")
_OTHER_FORMATS = ("onnx/*", "original/*", "runs/*", "checkpoint-*/*", "last-checkpoint/*", "consolidated.safetensors")
_ABANDONED_SECONDS = 3600
_SOURCES = "made-from.json"


def is_folder(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def fetch_checkpoint(model: str, report: Report, revision: str | None = None) -> Path:
    """Download a transformers checkpoint, without the copies in other formats that many repositories carry."""
    folder = fetch(model, _SAFETENSORS, report, _OTHER_FORMATS, revision)
    if not any(folder.glob("*.safetensors")):
        folder = fetch(
            model, [*_CHECKPOINT_FILES, "pytorch_model*.bin", "adapter_model.bin"], report, _OTHER_FORMATS, revision
        )
    return folder


def cached_checkpoint(model: str, revision: str | None) -> Path | None:
    return None if is_folder(model) else _cached(model, _wanted(_SAFETENSORS, _OTHER_FORMATS, revision))


def checkpoint_bytes_to_download(model: str, revision: str | None) -> int:
    return fetch_size(model, _SAFETENSORS, _OTHER_FORMATS, revision)


def fetch(
    model: str, patterns: Sequence[str], report: Report, ignore: Sequence[str] = (), revision: str | None = None
) -> Path:
    """Download these files of a model, and return their folder. Once they are cached, the network is not used."""
    if is_folder(model):
        return Path(model).expanduser()
    wanted = _wanted(patterns, ignore, revision)
    with explained(model):
        if folder := _cached(model, wanted):
            return folder
        report(f"Downloading {model}", None)
        folder = Path(snapshot_download(model, tqdm_class=_reporting_bar(model, report), **wanted))
        receipt(model, patterns, revision).touch()
    return folder


def fetch_size(model: str, patterns: Sequence[str], ignore: Sequence[str] = (), revision: str | None = None) -> int:
    """Return how many bytes `fetch` would download. Raises the same errors as `fetch`, for a gated model too."""
    wanted = _wanted(patterns, ignore, revision)
    with explained(model):
        if is_folder(model) or _cached(model, wanted):
            return 0
        files = snapshot_download(model, dry_run=True, tqdm_class=_reporting_bar(model, lambda *_: None), **wanted)
        return sum(file.file_size for file in files if file.will_download)


def can_open(model: str) -> bool:
    """Whether a gated checkpoint is already downloaded, or the owner's token gives access to it."""
    if cached_checkpoint(model, None):
        return True
    if not get_token():
        return False
    try:
        with explained(model):
            get_hf_file_metadata(hf_hub_url(model, "config.json"), timeout=5)
    except SetupError:
        return False
    return True


@contextmanager
def explained(model: str) -> Iterator[None]:
    """Turns the failures of the Hub's client into sentences for the owner."""
    try:
        try:
            yield
        except errors.DryRunError as error:
            raise error.__cause__ or error from None
    except errors.GatedRepoError as error:
        raise SetupError(_gated(model)) from error
    except errors.RevisionNotFoundError as error:
        raise SetupError(f'{model} has no such revision. Fix "revision" in the profile, or remove it.') from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise SetupError(
            f'"{model}" is neither a folder nor a model that the Hub will give you. '
            "Check the name; a private model needs HF_TOKEN."
        ) from error
    except Exception as error:  # the Hub's client passes on whatever its transport raises
        reason = first_line(error, 160)
        raise SetupError(
            f"{model} could not be downloaded ({reason}). Check the network and the disk, or name a local folder."
        ) from error


def _gated(model: str) -> str:
    accept = f"accept its terms at https://huggingface.co/{model}"
    if get_token():
        return f"{model} is gated and your token has no access to it: {accept}, then start again."
    return f"{model} is gated and no token is set: {accept}, set HF_TOKEN to your token, then start again."


def receipt(model: str, patterns: Sequence[str], revision: str | None) -> Path:
    """Return the path of the marker for a finished download. The Hub's cache cannot always tell a partial one."""
    what = (model, list(patterns), revision) if revision else (model, list(patterns))
    return cached_assets_path("omnibooth", "downloaded") / hashlib.sha256(repr(what).encode()).hexdigest()[:24]


def _wanted(patterns: Sequence[str], ignore: Sequence[str], revision: str | None) -> dict[str, Any]:
    return {"allow_patterns": list(patterns), "ignore_patterns": list(ignore), "revision": revision}


def _cached(model: str, wanted: dict[str, Any]) -> Path | None:
    if not receipt(model, wanted["allow_patterns"], wanted["revision"]).exists():
        return None
    try:
        return Path(snapshot_download(model, local_files_only=True, **wanted))
    except (errors.LocalEntryNotFoundError, errors.IncompleteSnapshotError):
        return None


def _reporting_bar(model: str, report: Report) -> type[tqdm]:
    class ReportingBar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False, "mininterval": 0.5})

        def display(self, *args: Any, **options: Any) -> None:
            if self.unit == "B" and self.total and self.n:
                sizes = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                report(f"Downloading {model}: {sizes}", min(self.n / self.total, 1))

    return ReportingBar


def derived_folder(name: str) -> Path:
    return cached_assets_path("omnibooth", "derived") / name


def derived(name: str, build: Callable[[Path], None]) -> Path:
    """Return a cached folder, calling `build` to fill it the first time. It is created atomically."""
    folder = derived_folder(name)
    if folder.exists():
        return folder
    for old in folder.parent.glob(".draft-*"):  # left by builds that were killed
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(old)
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft-") as draft:
            build(Path(draft))
            Path(draft).rename(folder)
    except OSError as error:
        if not folder.exists():  # otherwise another process finished first
            raise SetupError(
                f"Files could not be prepared in {folder.parent} ({first_line(error, 160)}). "
                "Check that its disk has room, or point HF_HOME at one that has."
            ) from error
    return folder


def load_derived(name: str, build: Callable[[Path], None], load: Callable[[Path], Model]) -> Model:
    """Load a `derived` folder, and rebuild it if an earlier start left it damaged."""
    if (folder := derived_folder(name)).exists():
        try:
            return load(folder)
        except Exception as error:  # the errors of ONNX Runtime and CTranslate2 share no base class
            logger.warning("%s cannot be loaded (%s), so it is made again.", folder, first_line(error, 160))
            shutil.rmtree(folder, ignore_errors=True)
    return load(derived(name, build))


def load_made_from(
    kind: str, sources: Sequence[Path], build: Callable[[Path], None], load: Callable[[Path], Model]
) -> Model:
    """Like `load_derived`, for what is made from model files. It deletes what was made from files now replaced."""

    def build_in_place_of_outdated(folder: Path) -> None:
        for record in folder.parent.glob(f"*/{_SOURCES}"):
            if not record.parent.name.startswith(".") and _is_outdated(record):
                shutil.rmtree(record.parent, ignore_errors=True)
        build(folder)
        (folder / _SOURCES).write_text(json.dumps([str(each.absolute()) for each in sources]))

    return load_derived(f"{kind}-{fingerprint(*sources)}", build_in_place_of_outdated, load)


def _is_outdated(record: Path) -> bool:
    try:
        return not record.parent.name.endswith(fingerprint(*map(Path, json.loads(record.read_bytes()))))
    except (OSError, ValueError):
        return True


def run_converter(module: str, what: str, *arguments: object) -> None:
    """Runs a module of the worker's in a process of its own, so that its libraries and memory go when it ends."""
    command = [sys.executable, "-P", "-m", f"backend.worker.{module}", *map(str, arguments)]
    if (run := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        reason = run.stderr.strip().rpartition("\n")[2][:400] or "it was ended, perhaps for lack of memory"
        raise SetupError(f"{what} could not be prepared: {reason.rstrip('.')}.")


def fingerprint(*files: Path) -> str:
    """Hash the paths, sizes and times of model files, to detect a replaced one without reading them."""
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
