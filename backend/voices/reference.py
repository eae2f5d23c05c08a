"""Chooses the excerpt of a recording that becomes a voice reference, with advice on making a better recording."""

from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples, read_recording, resample
from backend.media.clip import Clip, make_clip, quietest_frame
from backend.media.output import to_wav
from backend.media.vad import FRAME, FRAME_SECONDS, speech_spans

WHOLE_UP_TO_SECONDS = 15
_EXCERPT_SECONDS = 12.5
_MARGIN_FRAMES = 5
_CLIPPED_SHARE = 0.005
_NOISY_BELOW_DB = 18


@dataclass(frozen=True)
class Excerpt:
    wav: bytes  # 24 kHz
    clip: Clip  # the same sound, to be transcribed
    is_whole: bool
    advice: tuple[str, ...]


def choose_excerpt(data: bytes, max_seconds: float, least_speech: float, whole_up_to: float) -> Excerpt:
    samples = (recording := read_recording(data, max_seconds, SPEAK_RATE)).samples
    chances = make_clip(resample(samples, SPEAK_RATE, LISTEN_RATE)).chances
    spans = speech_spans(chances)
    is_whole = (spans[-1][1] - spans[0][0]) * FRAME_SECONDS <= whole_up_to
    first, last = (spans[0][0], spans[-1][1]) if is_whole else _best_stretch(spans, chances)
    speech_seconds = FRAME_SECONDS * sum(max(0, min(end, last) - max(start, first)) for start, end in spans)
    if speech_seconds < least_speech:
        raise BadInput(
            f"This recording has only {speech_seconds:.1f} s of continuous speech. "
            "Speak for 5 seconds at least; 10 is better.",
            code="reference_too_short",
        )
    # The margins reach into the pauses on either side, never into a neighbouring word.
    before = max([first - _MARGIN_FRAMES, 0, *(min(end, first) for start, end in spans if start < first)])
    after = min([last + _MARGIN_FRAMES, *(max(start, last) for start, end in spans if end > last)])
    per_frame = FRAME * SPEAK_RATE // LISTEN_RATE
    excerpt = samples[before * per_frame : after * per_frame]
    advice = [*recording.notes, *_advice(excerpt, samples)]
    if not is_whole:
        times = f"{before * FRAME_SECONDS:.0f} s to {after * FRAME_SECONDS:.0f} s"
        advice.insert(0, f"A long recording clones worse, so the part from {times} is used.")
    excerpt = _normalised_and_padded(excerpt)
    return Excerpt(
        to_wav(excerpt, SPEAK_RATE), make_clip(resample(excerpt, SPEAK_RATE, LISTEN_RATE)), is_whole, (*advice,)
    )


def _best_stretch(spans: list[tuple[int, int]], chances: Samples) -> tuple[int, int]:
    """Find the frames between two pauses that hold the most speech. A long final pause scores: it ends a sentence."""
    most = int(_EXCERPT_SECONDS / FRAME_SECONDS)
    best, best_score = spans[0], 0.0
    for index, (first, _) in enumerate(spans):
        speech = 0
        for at in range(index, len(spans)):
            start, end = spans[at]
            pause = spans[at + 1][0] - end if at + 1 < len(spans) else most
            if end - first > most:
                if first + most - start > most // 2:  # no real pause comes, so the quietest moment must do
                    cut = quietest_frame(chances, first + 2 * most // 3, first + most)
                    if (score := (speech + cut - start) / 2) > best_score:
                        best, best_score = (first, cut), score
                break
            speech += end - start
            if (score := speech + 3 * min(pause, 15)) > best_score:
                best, best_score = (first, end), score
    return best


def _normalised_and_padded(excerpt: Samples) -> Samples:
    """Normalise and fade an excerpt, and end it in silence: a cloner carries a cut-off word into its own speech."""
    fade = np.minimum(1, np.minimum(np.arange(len(excerpt)), np.arange(len(excerpt))[::-1]) / (0.02 * SPEAK_RATE))
    excerpt = excerpt * fade * 0.9 / np.abs(excerpt).max()
    return np.pad(excerpt, (0, max(SPEAK_RATE * 3 // 10, SPEAK_RATE * 11 // 10 - len(excerpt)))).astype(np.float32)


def _advice(excerpt: Samples, recording: Samples) -> list[str]:
    advice = []
    loudest = np.quantile(np.abs(excerpt), 0.999)
    if np.mean(np.abs(excerpt) > 0.95 * loudest) > _CLIPPED_SHARE:
        advice.append("The recording is distorted by being too loud. Move back from the microphone for a better one.")
    power = np.mean(recording[: len(recording) // 480 * 480].reshape(-1, 480) ** 2, axis=1)
    if 10 * np.log10(np.mean(excerpt**2) / (np.quantile(power, 0.05) + 1e-12)) < _NOISY_BELOW_DB:
        advice.append("There is a lot of background noise, and it colours the voice. A quieter spot will do better.")
    return advice


def says_the_same(text: str, transcript: str) -> bool:
    """Whether a text matches a transcript, allowing for transcription errors."""
    given, heard = _letters(text), _letters(transcript)
    return is_about_as_long(text, transcript) and SequenceMatcher(None, given, heard, autojunk=False).ratio() > 0.75


def is_about_as_long(text: str, transcript: str) -> bool:
    return 0.8 <= len(_letters(text)) / max(1, len(_letters(transcript))) <= 1.25


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
