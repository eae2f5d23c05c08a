"""Scores a transcript as the Open ASR Leaderboard does: Whisper's normaliser, and then jiwer's alignment."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import jiwer
import regex
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

from backend.text.languages import likeliest_language

_WITHOUT_SPACES = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])")  # each letter counts as a word


class Mark(NamedTuple):
    kind: Literal["right", "wrong", "missing", "added"]
    true: str
    heard: str


@dataclass(frozen=True)
class Score:
    marks: tuple[Mark, ...]
    words: int  # of the true text
    errors: int

    @property
    def rate(self) -> float:
        return self.errors / max(1, self.words)


def score(true: str, heard: str, language: str | None = None) -> Score:
    normalise = _normaliser((language or likeliest_language(true, "en")) == "en")
    true, heard = (" ".join(_WITHOUT_SPACES.sub(r" \1 ", normalise(each)).split()) for each in (true, heard))
    aligned = jiwer.process_words(true, heard)
    (true_words,), (heard_words,) = aligned.references, aligned.hypotheses
    kinds: dict[str, Literal["right", "wrong", "missing", "added"]]
    kinds = {"equal": "right", "substitute": "wrong", "delete": "missing", "insert": "added"}
    marks = (
        Mark(
            kinds[each.type],
            " ".join(true_words[each.ref_start_idx : each.ref_end_idx]),
            " ".join(heard_words[each.hyp_start_idx : each.hyp_end_idx]),
        )
        for each in aligned.alignments[0]
    )
    return Score(tuple(marks), len(true_words), aligned.substitutions + aligned.deletions + aligned.insertions)


@cache
def _normaliser(is_english: bool) -> EnglishTextNormalizer | BasicTextNormalizer:
    return EnglishTextNormalizer() if is_english else BasicTextNormalizer()
