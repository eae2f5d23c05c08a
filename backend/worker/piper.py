"""Piper's preset voices."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from piper import PiperConfig, PiperVoice, SynthesisConfig

from backend.admission.families import FAMILIES
from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.hub import Report, fetch, is_folder
from backend.media.audio import SPEAK_RATE, Samples, resample
from backend.worker.cores import onnx_session
from backend.worker.pronounce import say_in_english
from backend.worker.requests import SpeechBody
from backend.worker.speaking import Speaker, levelled, pause_after

# All three were trained on public-domain recordings.
_DEFAULT_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")


class Piper(Speaker):
    def __init__(self, spec: EngineSpec, report: Report) -> None:
        files = _voice_files(spec, report)
        report("Loading the voices", None)
        # A file is called LOCALE-NAME-QUALITY, and its preset NAME where that is unambiguous.
        names = [file.stem.split("-")[1] if file.stem.count("-") == 2 else file.stem for file in files]
        self._voices = {
            (name if names.count(name) == 1 else file.stem).lower(): PiperVoice(
                session=onnx_session(file), config=PiperConfig.from_dict(json.loads(Path(f"{file}.json").read_bytes()))
            )
            for name, file in zip(names, files, strict=True)
        }
        spoken = tuple(voice.config.espeak_voice.partition("-")[0] for voice in self._voices.values())
        super().__init__(
            replace(
                FAMILIES["piper"].can,
                model=spec.model,
                presets=tuple(self._voices),
                preset_languages=spoken,
                languages=tuple(dict.fromkeys(spoken)),
            )
        )

    def speak(self, body: SpeechBody) -> Iterator[Samples]:
        voice = self._voices[str(body.voice)]
        text = say_in_english(body.input) if voice.config.espeak_voice.startswith("en") else body.input
        options = SynthesisConfig(length_scale=voice.config.length_scale / body.speed, normalize_audio=False)
        if sentences := [chunk.audio_float_array for chunk in voice.synthesize(text, options)]:
            sound = resample(np.concatenate(sentences), voice.config.sample_rate, SPEAK_RATE)
            yield np.concatenate([levelled(sound), pause_after(text)])


def _voice_files(spec: EngineSpec, report: Report) -> list[Path]:
    names = spec.voices or (("*",) if is_folder(spec.model) else _DEFAULT_VOICES)
    folder = fetch(spec.model, [f"*{name}.onnx*" for name in names], report)
    files = []
    for name in names:
        found = sorted(file for file in folder.rglob(f"{name}.onnx") if Path(f"{file}.json").exists())
        if not found:
            raise SetupError(f'{spec.model} has no {name}.onnx with its .onnx.json. Check "voices" in the profile.')
        files += found
    return files
