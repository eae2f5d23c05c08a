"""The voice match, as a speech model of the worker."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from backend.config.profile import EngineSpec
from backend.events import Progress
from backend.gate.families import FAMILIES
from backend.hub.files import Report
from backend.media.audio import Samples
from backend.text.languages import language_code
from backend.worker.requests import SpeechBody
from backend.worker.runner import Work
from backend.worker.speaking import Speaker, Utterance, levelled, pause_after
from backend.worker.voice_match.blend import Blender
from backend.worker.voice_match.encoder import SpeakerEncoder
from backend.worker.voice_match.fits import Fits, Reference
from backend.worker.voice_match.kokoro import Kokoro
from backend.worker.voice_match.packs import load_packs
from backend.worker.voice_match.phonemes import phrases_of
from backend.worker.voice_match.voice import Voice, VoiceCloner

_FIT_FORMAT = 2  # raise it when old fits no longer suit the code
# In phonemes. Far below Kokoro's limit of 510, because a phrase plays only once all of it is synthesised.
_MAX_PHRASE = 120


class VoiceMatch(Speaker):
    def __init__(self, spec: EngineSpec, fits_dir: Path, report: Report) -> None:
        super().__init__(replace(FAMILIES["voice-match"].capabilities, model=spec.model))
        kokoro, blender = Kokoro(spec.model, report, spec.revision), Blender(load_packs(spec, report))
        self._cloner = VoiceCloner(kokoro, SpeakerEncoder(report), blender)
        self._fits = Fits(fits_dir, f"voice-match {_FIT_FORMAT} {kokoro.fingerprint}", self._cloner.learn)

    def speak(self, body: SpeechBody) -> Iterator[Samples | Progress]:
        voice = Voice.from_fit((yield from self._fits.get(Reference.of(body))))
        if (language := language_code(body.language) or "en") != "en":
            voice = self._cloner.in_language(voice, language)
        for phrase in phrases_of(body.input, int(_MAX_PHRASE * min(body.speed, 1)), language):
            yield np.concatenate([levelled(self._cloner.say(phrase, voice, body.speed)), pause_after(phrase)])

    def step(self, active: list[Work[Utterance]]) -> None:
        self._fits.forget_abandoned()
        super().step(active)
