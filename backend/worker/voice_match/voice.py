"""Fits a voice to a recording, and synthesises phrases in it."""

from collections.abc import Generator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from backend.errors import BadInput
from backend.events import Progress
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples, resample
from backend.worker.speaking import levelled
from backend.worker.voice_match.analysis import Frames, analyse
from backend.worker.voice_match.blend import Blender
from backend.worker.voice_match.correction import Correction, learn_correction
from backend.worker.voice_match.encoder import SpeakerEncoder
from backend.worker.voice_match.filtering import filtered
from backend.worker.voice_match.fits import Fit, Fitting, Reference
from backend.worker.voice_match.kokoro import PITCH_RATE, Kokoro
from backend.worker.voice_match.phonemes import phrases_of
from backend.worker.voice_match.pitch import HOP, LOWEST_HZ, PitchRange, shift_pitch, track_pitch

_FRAME_RATE = LISTEN_RATE // HOP
_FITTING_PHRASE = 64  # phonemes in one step of learning, for which other requests have to wait
_MAX_PHONEMES_PER_SECOND = 45  # twice what a fast talker manages
_PACE_RANGE = (0.9, 1.15)
_OWN_TIMBRE = 0.25


@dataclass(frozen=True)
class Style:
    """Kokoro's voice pack, pitch shift and pace for a voice, before the spectral correction."""

    pack: Samples
    source_pitch: PitchRange
    target_pitch: PitchRange
    pace: float


@dataclass(frozen=True)
class Voice:
    style: Style
    correction: Correction

    @classmethod
    def from_fit(cls, fit: Fit) -> Self:
        source_pitch, target_pitch = (PitchRange(*row) for row in fit["registers"])
        correction = Correction(**{field.name: fit[field.name] for field in fields(Correction)})
        return cls(Style(fit["pack"], source_pitch, target_pitch, float(fit["pace"])), correction)

    def as_fit(self) -> Fit:
        style = self.style
        ranges = np.array([style.source_pitch, style.target_pitch])
        return {"pack": style.pack, "registers": ranges, "pace": np.array(style.pace), **vars(self.correction)}


class VoiceCloner:
    def __init__(self, kokoro: Kokoro, encoder: SpeakerEncoder, blender: Blender) -> None:
        self._kokoro, self._encoder, self._blender = kokoro, encoder, blender

    def say(self, phonemes: str, voice: Voice, speed: float) -> Samples:
        sound, pitch = self._synthesise(phonemes, voice.style, speed)
        return filtered(sound, voice.correction.changes(_frames_of(sound, pitch)))

    def in_language(self, voice: Voice, language: str) -> Voice:
        """Give a voice a native's rhythm and most of their timbre. With its own, its English accent hides the words."""
        style = voice.style
        native, pitch = self._blender.native(language, style.target_pitch.middle)
        pack = native + (style.pack - native) * np.repeat(np.array([_OWN_TIMBRE, 0], np.float32), native.shape[-1] // 2)
        return replace(voice, style=replace(style, pack=pack, source_pitch=style.source_pitch._replace(middle=pitch)))

    def learn(self, reference: Reference) -> Fitting:
        yield Progress("Listening to the recording", 0)
        samples = levelled(reference.samples(LISTEN_RATE))
        recorded, phrases = analyse(samples, track_pitch(samples)), phrases_of(reference.text, _FITTING_PHRASE)
        _check(recorded, phrases)
        style = yield from self._nearest_style(samples, recorded, phrases)
        drafts, done, total = [], 0, sum(map(len, phrases))
        for phrase in phrases:
            yield Progress("Practising the recording's words", 0.2 + 0.7 * done / total)
            drafts.append(self._synthesise(phrase, style, speed=1))
            done += len(phrase)
        yield Progress("Learning what makes the voice different", 0.9)
        synthetic = _frames_of(*map(np.concatenate, zip(*drafts, strict=True)))
        return Voice(style, learn_correction(recorded, synthetic, style.target_pitch.middle)).as_fit()

    def _nearest_style(
        self, samples: Samples, recorded: Frames, phrases: list[str]
    ) -> Generator[Progress, None, Style]:
        yield Progress("Finding the nearest voice", 0.05)
        target_pitch = PitchRange.of(recorded.pitch)
        pack = self._blender.pack(self._blender.weights(self._encoder.embed(samples), target_pitch.middle))
        yield Progress("Matching pitch and pace", 0.1)
        pitch = np.concatenate([self._kokoro.plan(phrase, pack).pitch for phrase in phrases])
        if not (pitch > LOWEST_HZ).any():
            raise _no_words()
        pace = _talking_seconds(pitch > LOWEST_HZ, PITCH_RATE) / _talking_seconds(recorded.speaking, _FRAME_RATE)
        return Style(pack, PitchRange.of(pitch), target_pitch, float(np.clip(pace, *_PACE_RANGE)))

    def _synthesise(self, phonemes: str, style: Style, speed: float) -> tuple[Samples, Samples]:
        """Return Kokoro's uncorrected audio, and its pitch."""
        plan = self._kokoro.plan(phonemes, style.pack, style.pace * speed)
        plan = replace(plan, pitch=shift_pitch(plan.pitch, style.source_pitch, style.target_pitch))
        return self._kokoro.sound(plan), plan.pitch


def _frames_of(sound: Samples, planned_pitch: Samples) -> Frames:
    samples = levelled(resample(sound, SPEAK_RATE, LISTEN_RATE))
    pitch = planned_pitch.take(np.arange(len(samples) // HOP + 1) * PITCH_RATE // _FRAME_RATE, mode="clip")
    return analyse(samples, np.where(pitch > LOWEST_HZ, pitch, 0))


def _talking_seconds(active: NDArray[np.bool_], rate: int) -> float:
    gaps = np.diff(np.flatnonzero(active)) / rate
    return max(float(gaps[gaps < 0.25].sum()), 0.01)


def _check(recorded: Frames, phrases: list[str]) -> None:
    if not (recorded.pitch > LOWEST_HZ).any():
        raise BadInput(
            "No pitch can be heard in this recording: it is whispered, silent or very noisy. "
            "Record again in your normal speaking voice, somewhere quiet.",
            param="ref_audio",
        )
    if not phrases:
        raise _no_words()
    if sum(map(len, phrases)) > _MAX_PHONEMES_PER_SECOND * len(recorded.pitch) / _FRAME_RATE:
        raise BadInput(
            "The recording's text is too long to be what it says, or is not English. "
            "Give only the words that are spoken in it, in English.",
            param="ref_text",
        )


def _no_words() -> BadInput:
    return BadInput("The recording's text has no words that can be said. Type what is spoken in it.", param="ref_text")
