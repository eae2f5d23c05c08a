"""Shares a clip between a listener that is best in a few languages, such as Parakeet, and a Whisper behind it.

Parakeet cannot be told a language, and writes a word or two in any that it knows. So Whisper finds the language first,
and has the last word on what is short or doubtful. `benchmarks.listening --tuning` sets the thresholds.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import regex

from backend.gate.jobs import ListenJob
from backend.media.segments import Transcription

Listen = Callable[[ListenJob], Awaitable[Transcription]]

# Mean log-probabilities of a token. Below its floor, what a listener wrote is other people's talk.
_FIRST_IS_SURE, _FIRST_FLOOR = -0.3, -0.42
_WHISPER_IS_SURE, _WHISPER_FLOOR = -0.6, -1.0
_FEW_WORDS = 2
_SECONDS_OF_A_WORD, _SECONDS_OF_A_FEW_WORDS = 1.5, 2
_ANOTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]")


async def hear_with_both(
    job: ListenJob, seconds: float, first: str, languages: tuple[str, ...], listen: Listen
) -> Transcription:
    """`job` is Whisper's. `first` is the other listener, and `languages` are those that it takes."""
    if seconds < _SECONDS_OF_A_WORD:
        return await listen(job)
    language = job.language
    if language is None:
        found = await listen(replace(job, unless=languages))
        if not found.is_left:
            return _unless_babble(found, seconds, _WHISPER_FLOOR)
        language = found.language
    heard = replace(await listen(replace(job, engine=first, language=None, among=())), language=language)
    is_a_sentence = len(heard.text.split()) > _FEW_WORDS and not _ANOTHER_SCRIPT.search(heard.text)
    if is_a_sentence and _is_above(heard, _FIRST_IS_SURE):
        return heard
    if is_a_sentence and not _is_above(heard, _FIRST_FLOOR):
        heard = Transcription("")
    floor = _WHISPER_FLOOR if heard.text and not is_a_sentence else _WHISPER_IS_SURE
    again = _unless_babble(await listen(replace(job, language=language)), seconds, floor)
    return again if again.text or not is_a_sentence else heard


def _unless_babble(heard: Transcription, seconds: float, floor: float) -> Transcription:
    """Drops a transcript that scores as babble. A lone word is spared, as its capital and full stop lower its score."""
    is_a_word = len(heard.text.split()) <= _FEW_WORDS and seconds < _SECONDS_OF_A_FEW_WORDS
    return heard if is_a_word or _is_above(heard, floor) else Transcription("")


def _is_above(heard: Transcription, floor: float) -> bool:
    return heard.confidence is None or heard.confidence > floor
