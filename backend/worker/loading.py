"""Loads a profile's model with the class for its role. Imports are deferred: each role needs other libraries."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.gate.families import FAMILIES, Family
from backend.gate.identify import family_from_metadata, family_from_path, read_metadata
from backend.hub.checkpoints import languages_of, small_files, whole_checkpoint
from backend.hub.files import Report, is_folder
from backend.worker.runner import Model
from backend.worker.speaking import Speaker


def load_model(spec: EngineSpec, fits_dir: Path, report: Report) -> Model:
    if spec.role == "listen":
        return _load_stt(spec, report)
    if spec.role == "respond":
        return _load_chat(spec, report)
    if spec.role == "read":
        from backend.worker.reader import Reader

        return Reader()
    if spec.role == "retrieve":
        from backend.worker.retriever import Retriever

        return Retriever(spec, report)
    if spec.role == "check":
        from backend.worker.entailment import Entailment

        return Entailment(spec, report)
    return _load_tts(spec, fits_dir, report)


def _load_stt(spec: EngineSpec, report: Report) -> Model:
    from backend.worker import parakeet

    folder = whole_checkpoint(spec, report)
    metadata = read_metadata(folder)
    if _family(spec, folder).name == "whisper":
        from backend.worker.whisper import Whisper

        return Whisper(spec, folder, report)
    if parakeet.is_served(metadata, folder) and spec.device in ("auto", "cpu"):
        return parakeet.Parakeet(spec, folder, languages_of(spec, folder), report)
    report("Loading the model", None)
    import torch

    from backend.worker.recogniser import Recogniser

    torch.set_num_threads(usable_cores())
    return Recogniser(spec, folder, languages_of(spec, folder))


def _family(spec: EngineSpec, folder: Path) -> Family:
    if (family := family_from_metadata(spec, read_metadata(folder))) is None:
        raise SetupError(f"{spec.model} has no config.json with a model_type. Name a transformers checkpoint.")
    return family


def _load_chat(spec: EngineSpec, report: Report) -> Model:
    folder = whole_checkpoint(spec, report)
    family = _family(spec, folder)
    report("Loading the model", 0.1)
    import torch
    import transformers

    from backend.worker.checkpoint import load_in_torch, model_class, open_checkpoint
    from backend.worker.continuous_chat import ContinuousChat, can_batch_continuously
    from backend.worker.padded_chat import PaddedChat

    torch.set_num_threads(usable_cores())
    checkpoint = open_checkpoint(spec, family, folder)
    report("Preparing the model", 0.5)
    if not can_batch_continuously(spec, checkpoint):
        loader = model_class(checkpoint.config, transformers.AutoModelForCausalLM)
        return PaddedChat(checkpoint, load_in_torch(spec, folder, loader))
    chat = ContinuousChat(checkpoint, spec.int8)
    torch.set_num_threads(1)  # it only samples from here on
    return chat


def _load_tts(spec: EngineSpec, fits_dir: Path, report: Report) -> Speaker:
    try:
        speaker: Speaker = resolve_name(f"backend.worker.{_speech_family(spec).speaker}")(spec, fits_dir, report)
    except SetupError as error:
        if not spec.fallback:
            raise
        model, _, revision = (spec.fallback, "", "") if is_folder(spec.fallback) else spec.fallback.partition("@")
        instead = {"model": model, "revision": revision or None, "family": None, "fallback": None}
        speaker = _load_tts(spec.model_copy(update=instead), fits_dir, report)
        capabilities = speaker.capabilities
        in_use = "Kokoro's voice match" if capabilities.resemblance_only else capabilities.model
        speaker.capabilities = replace(
            capabilities, note=f"In use: {in_use}.", advice=(*capabilities.advice, str(error))
        )
    return speaker


def _speech_family(spec: EngineSpec) -> Family:
    path = Path(spec.model).expanduser()
    if path.suffix == ".onnx" or any(path.rglob("*.onnx.json")):  # Piper's voices have no config.json
        return FAMILIES["piper"]
    named = None if path.exists() and read_metadata(path) else family_from_path(spec.model, "speak")
    family = family_from_metadata(spec, {}) or named or _family(spec, small_files(spec.model, spec.revision))
    if not family.speaker:
        raise SetupError(f'The embedded worker cannot speak with {spec.model}. Qwen3-TTS needs kind = "vllm-omni".')
    return family
