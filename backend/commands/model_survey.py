"""Finds out what one of the owner's models is, and what it needs, from its small files alone."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from backend.config.profile import EngineSpec
from backend.engines.kinds.llama_cpp import GET_LLAMA_CPP
from backend.errors import SetupError
from backend.gate.families import Family
from backend.gate.identify import Metadata, family_from_metadata, family_from_path, read_metadata
from backend.hub import checkpoints
from backend.hub.decoders import DECODERS
from backend.hub.files import is_folder
from backend.hub.gguf import gguf_bytes_and_encoder

_GB = 2**30
_PROCESS_GB, _KV_CACHE_GB = 0.6, 1
_VLLM_GB = 4  # beside the weights: activations, CUDA graphs and a KV cache for a few visitors


@dataclass(frozen=True)
class Survey:
    spec: EngineSpec  # without a card
    description: str
    why: str
    sees: bool = False
    on_a_card: EngineSpec | None = None
    needs_a_card: bool = False


def survey(spec: EngineSpec) -> Survey:
    path = Path(spec.model)
    if spec.kind == "remote":
        return Survey(spec, "a server", "which somebody else runs")
    has_gguf = any(path.glob("*.gguf")) and not (path / "config.json").exists()
    if has_gguf or path.suffix == ".gguf" or (not path.exists() and "gguf" in spec.model.lower()):
        return _survey_gguf(spec)
    named = family_from_path(spec.model, spec.role)
    is_a_voice = path.suffix == ".onnx" or (not path.exists() and named and named.speaker)
    if spec.role == "speak" and (is_a_voice or any(path.rglob("*.onnx.json"))):
        if path.is_file() and not Path(f"{path}.json").exists():
            raise SetupError(f"{path} has no {path.name}.json beside it, as a Piper voice has. Put that there too.")
        return Survey(spec, spec.model, "in the embedded worker, as a voice that it knows")
    if path.is_file():
        raise SetupError(
            f"{path} is a file. Name the model's folder, a .gguf file to respond or a .onnx file to speak."
        )
    return _survey_checkpoint(spec)


def _survey_gguf(spec: EngineSpec) -> Survey:
    if spec.role != "respond":
        raise SetupError(f"{spec.model} is GGUF, which only --respond takes. Name a transformers checkpoint.")
    if not shutil.which("llama-server"):
        raise SetupError(f"{spec.model} is GGUF, which needs llama-server on PATH. Get it with {GET_LLAMA_CPP}.")
    size, has_encoder = gguf_bytes_and_encoder(spec.model, spec.revision)
    on_llama = _as(spec, "llama.cpp", size / _GB + _PROCESS_GB + _KV_CACHE_GB)
    family = family_from_path(spec.model, "respond")
    sees = has_encoder and (family is None or bool(family.capabilities.max_pictures))
    return Survey(on_llama, spec.model, "on llama.cpp, because it is GGUF", sees)


def _survey_checkpoint(spec: EngineSpec) -> Survey:
    own = checkpoints.small_files(spec.model, spec.revision)
    base = checkpoints.base_of(spec, own) if checkpoints.is_adapter(own) or is_folder(spec.model) else None
    try:
        base_files = checkpoints.small_files(*base) if base else own
    except SetupError as error:
        assert base
        raise checkpoints.missing_base(
            spec.model, base[0], f"which cannot be had ({str(error).rstrip('.')})"
        ) from error
    weights = base if base and checkpoints.is_adapter(own) else (spec.model, spec.revision)
    metadata = read_metadata(base_files if checkpoints.is_adapter(own) else own)
    family = _checked_family(spec, metadata, own, base_files)
    if not (size := checkpoints.weight_bytes(*weights)) and is_folder(weights[0]):
        raise SetupError(
            f"{weights[0]} has no weights. Save the model with save_pretrained, or copy all of its folder."
        )

    parameters = size / (4 if "float32" in (metadata.get("dtype"), metadata.get("torch_dtype")) else 2)
    kinds = (metadata.get("model_type"), family.name)
    in_8_bits = kinds[0] in (*DECODERS, "whisper", "parakeet_tdt") or kinds[1] == "smolvlm"
    gigabytes = parameters * (1.2 if in_8_bits else 4) / _GB + _PROCESS_GB + _KV_CACHE_GB * (spec.role == "respond")
    kind = "vllm-omni" if family.speech_api == "vllm-omni" else "vllm" if spec.role == "respond" else None
    description = str(own) if is_folder(spec.model) else spec.model
    return Survey(
        _as(spec, "embedded", gigabytes),
        description + (f", an adapter for {base[0]}" if base and checkpoints.is_adapter(own) else ""),
        "in the embedded worker" + (", in 8 bits" if in_8_bits else ", through transformers"),
        sees=bool(family.capabilities.max_pictures),
        on_a_card=_as(spec, kind, 2.2 * parameters / _GB + _VLLM_GB) if kind else None,
        needs_a_card=kind == "vllm-omni" or family.name == "ultravox",
    )


def _checked_family(spec: EngineSpec, metadata: Metadata, own: Path, base: Path) -> Family:
    if (family := family_from_metadata(spec, metadata)) is None:
        raise SetupError(
            f"{spec.model} has no config.json and no adapter_config.json. Name the folder that the trainer saved."
        )
    if "auto_map" in metadata and not (spec.trust_remote_code or _is_in_transformers(metadata["model_type"])):
        raise checkpoints.untrusted_code(spec.model)
    if is_folder(spec.model) and base == own and spec.role != "speak" and not checkpoints.has_tokenizer(own):
        raise SetupError(f"{spec.model} was saved with no tokenizer. Name the model that has it with --base-model.")
    if spec.role == "respond" and not any(map(checkpoints.has_chat_template, (own, base))):
        raise checkpoints.no_chat_template(spec.model)
    return family


def _is_in_transformers(model_type: str) -> bool:
    """Whether transformers has this architecture. Its files are searched, as importing it would take seconds."""
    package = find_spec("transformers")
    return bool(
        package and Path(str(package.origin)).with_name("models").joinpath(model_type.replace("-", "_")).is_dir()
    )


def _as(spec: EngineSpec, kind: str, gigabytes: float) -> EngineSpec:
    keys: dict[str, Any] = spec.model_dump(exclude_unset=True) | {"kind": kind, "memory_gb": round(gigabytes, 1)}
    unwanted = () if kind in ("embedded", "vllm") else ("base", "trust_remote_code")
    return EngineSpec(**{key: value for key, value in keys.items() if key not in unwanted})
