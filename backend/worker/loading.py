"""Picks the code that runs a profile's model. Imports wait until then: each role needs other libraries."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from backend.admission.identify import family_from_metadata, family_from_path, read_metadata
from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.hub import Report, fetch_checkpoint, is_folder
from backend.media.audio import LISTEN_RATE
from backend.worker.cores import usable_cores
from backend.worker.requests import ChatBody, SpeechBody
from backend.worker.runner import Model, Work
from backend.worker.speaking import Speaker

log = logging.getLogger(__name__)


def load_model(spec: EngineSpec, fits_dir: Path, report: Report) -> Model:
    """A model that has already done one small job, so that the first visitor does not pay for that."""
    if spec.role == "listen":
        return _listener(spec, report)
    if spec.role == "respond":
        return _responder(spec, report)
    return _speaker(spec, fits_dir, report)


def _listener(spec: EngineSpec, report: Report) -> Model:
    from backend.worker.whisper import Whisper

    folder = fetch_checkpoint(spec.model, report)
    if family_from_metadata(spec, read_metadata(folder)) is None:
        raise SetupError(f"{spec.model} is not a Whisper checkpoint, and the embedded worker listens with no other.")
    whisper = Whisper(spec, folder, report)
    whisper.transcribe([whisper.prepare(np.zeros(LISTEN_RATE, np.float32), None)])
    return whisper


def _responder(spec: EngineSpec, report: Report) -> Model:
    folder = fetch_checkpoint(spec.model, report)
    family = family_from_metadata(spec, read_metadata(folder))
    if family is None:
        raise SetupError(f"{spec.model} has no config.json with a model_type. Name a transformers checkpoint.")
    report("Loading the model", 0.1)
    import torch

    from backend.worker.checkpoint import open_checkpoint
    from backend.worker.continuous_chat import ContinuousChat, can_batch_continuously
    from backend.worker.padded_chat import PaddedChat

    torch.set_num_threads(usable_cores())
    checkpoint = open_checkpoint(spec, family, folder)
    report("Preparing the model", 0.5)
    chat = ContinuousChat(checkpoint, spec.int8) if can_batch_continuously(checkpoint) else PaddedChat(checkpoint)
    report("Warming up", 0.9)
    _rehearse(chat, chat.prepare(ChatBody(messages=[{"role": "user", "content": "Hello"}], max_tokens=2)))
    return chat


def _speaker(spec: EngineSpec, fits_dir: Path, report: Report) -> Model:
    try:
        return _load_speaker(spec, fits_dir, report)
    except SetupError as error:
        if not spec.fallback:
            raise
        log.warning("Using %s instead of %s: %s", spec.fallback, spec.model, error)
        instead = spec.model_copy(update={"model": spec.fallback, "family": None, "fallback": None})
        speaker = _load_speaker(instead, fits_dir, report)
        can = speaker.capabilities
        in_use = "Kokoro's voice match" if can.resemblance_only else can.model
        speaker.capabilities = replace(can, note=f"In use: {in_use}. {error}")
        return speaker


def _load_speaker(spec: EngineSpec, fits_dir: Path, report: Report) -> Speaker:
    folder = Path(spec.model).expanduser()
    family = family_from_metadata(spec, read_metadata(folder) if is_folder(spec.model) else {})
    family = family or family_from_path(spec.model, "speak")
    if family and family.name == "voice-match":
        from backend.worker.voice_match.speaker import VoiceMatch

        return VoiceMatch(spec, fits_dir, report)
    if family and family.name == "pocket-tts":
        from backend.worker.pocket import Pocket

        pocket = Pocket(spec, fits_dir, report)
        pocket.check(report)
        return pocket
    if (family and family.name == "piper") or (not family and any(folder.rglob("*.onnx.json"))):
        from backend.worker.piper import Piper

        piper = Piper(spec, report)
        _rehearse(
            piper,
            piper.prepare(SpeechBody(input="Hello.", task_type="CustomVoice", voice=piper.capabilities.presets[0])),
        )
        return piper
    raise SetupError(
        f'The embedded worker cannot speak with {spec.model}. Set family to "piper", "voice-match" or '
        '"pocket-tts" if it is one of those; Qwen3-TTS needs kind = "vllm-omni".'
    )


def _rehearse(model: Model, request: object) -> None:
    results: list[object] = []
    work = Work(request, results.append)
    while not work.over:
        model.step([work])
    if isinstance(results[-1], Exception):
        raise SetupError(f"{model.capabilities.model} loaded, but failed its first request. See the engine's log.")
