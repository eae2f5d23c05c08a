"""Works out how a Space gets the models that are on this machine."""

from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from backend.config.gpu_plan import RESERVE_GB, need_gb
from backend.config.profile import EngineSpec, Profile
from backend.errors import SetupError
from backend.hub.checkpoints import base_of, is_adapter, is_hub_id, model_files, saved_model

_MAX_BYTES = 950 * 10**6  # a Space's repository holds 1 GB, the app included
_CARD_GB = 22  # of the L4 that a Space is offered


def why_not_on_its_card(profile: Profile, gpu: bool) -> str | None:
    if not gpu:
        return "this Space has no GPU (add --gpu)"
    needed = sum(need_gb(spec) for spec in profile.engines.values() if spec.runs_on_vllm) + RESERVE_GB
    return f"it needs a card of {needed:.0f} GB" if needed > _CARD_GB and profile.name != "gpu-full" else None


def with_weights_carried(profile: Profile, may_be_published: bool) -> tuple[Profile, dict[Path, Path]]:
    """Returns the profile as the Space will have it, and each file to carry by its place there."""
    engines, files = {}, dict[Path, Path]()
    for name, spec in profile.engines.items():
        _check_reachable(name, spec)
        moved = {}
        for key, model in _models_of(spec).items():
            if (path := Path(model).expanduser()).exists():
                folder = Path("assets", "models", name, key)  # the Docker image has all of assets
                files |= {folder / inside: file for inside, file in _files(path).items()}
                moved[key] = str(folder / path.name if path.is_file() else folder)
            elif not is_hub_id(model.partition("@")[0]):
                raise SetupError(f"There is no file or folder {path.absolute()}, which {name} needs. Check the path.")
        title = {"title": spec.title or spec.shown_model} if "model" in moved else {}
        engines[name] = spec.model_copy(update=moved | title)
    if files:
        _check_may_be_carried(files, may_be_published)
    return replace(profile, engines=engines), files


def _models_of(spec: EngineSpec) -> dict[str, str]:
    if spec.kind == "remote":
        return {}
    models = {"model": spec.model, "base": spec.base, "fallback": spec.fallback, "voice_packs": spec.voice_packs}
    if is_adapter(folder := saved_model(Path(spec.model).expanduser())) and (base := base_of(spec, folder)):
        models["base"] = base[0]
    return {key: model for key, model in models.items() if model}


def _files(path: Path) -> dict[Path, Path]:
    if path.is_file():
        return {Path(each.name): each for each in (path, Path(f"{path}.json")) if each.exists()}
    folder = saved_model(path)
    others = (
        each
        for kind in ("**/*.onnx*", "*.npy", "voices/*.bin", "speech_tokenizer/*", "additional_chat_templates/*")
        for each in folder.glob(kind)
    )
    return {file.relative_to(folder): file for file in (*model_files(folder), *others) if file.is_file()}


def _check_may_be_carried(files: dict[Path, Path], may_be_published: bool) -> None:
    folders = ", ".join(sorted({str(file.parent) for file in files.values()}))
    by_the_hub = "put each on the Hub with `hf upload OWNER/NAME FOLDER --private`, and name it as OWNER/NAME"
    if (size := sum(file.stat().st_size for file in files.values())) > _MAX_BYTES:
        raise SetupError(f"The weights in {folders} have {size / 1e9:.1f} GB, and a Space holds 1: {by_the_hub}.")
    if not may_be_published:
        raise SetupError(
            f"The Space needs the weights in {folders}, and anyone could download them from it. Add --private, or "
            f"--publish-weights if they may be public, or {by_the_hub}."
        )


def _check_reachable(name: str, spec: EngineSpec) -> None:
    for host in (urlsplit(url).hostname or "" for url in spec.urls):
        is_an_address = host.replace(".", "").isdigit() or ":" in host
        if host == "localhost" or (is_an_address and not ip_address(host).is_global):
            raise SetupError(f"A Space cannot reach {host}, where {name} is served. Give a public URL, or a Hub id.")
