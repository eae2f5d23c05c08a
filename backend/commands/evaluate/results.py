"""Each listener's error rate over the clips, how sure that is, and whether two of them differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from backend.commands.evaluate.clip_table import Entry
from backend.text.error_rate import Score

_RESAMPLES, _CHANCE, _WORST = 5000, 0.05, 5


@dataclass(frozen=True)
class Hearing:
    entry: Entry
    heard: str
    score: Score
    seconds: float = 0  # of sound
    spent: float = 0
    error: str = ""  # why the clip could not be heard. Its words then count as missing


@dataclass
class Result:
    name: str
    model: str
    hearings: list[Hearing] = field(default_factory=list)

    @property
    def wer(self) -> float:
        return _rate(self.hearings)

    @property
    def wer_of_the_heard(self) -> float:
        return _rate([each for each in self.hearings if not each.error])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A bootstrap's 95%. It draws whole clips, as the errors within one are not independent."""
        counts, chance = np.array([(each.score.errors, each.score.words) for each in self.hearings]), _chance()
        sums = np.array([counts[chance.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES)])
        low, high = np.percentile(sums[:, 0] / np.maximum(1, sums[:, 1]), [2.5, 97.5])
        return float(low), float(high)

    @property
    def speed(self) -> float:
        """Seconds of sound heard in a second, a clip at a time."""
        return sum(each.seconds for each in self.hearings) / (sum(each.spent for each in self.hearings) or 1)

    @property
    def worst(self) -> list[Hearing]:
        wrong = (each for each in self.hearings if each.score.errors and not each.error)
        return sorted(wrong, key=lambda each: (-each.score.rate, -each.score.errors))[:_WORST]


@dataclass(frozen=True)
class Difference:
    better: str
    worse: str
    points: float
    p: float

    def __str__(self) -> str:
        if not self.points:
            return f"{self.better} and {self.worse} make as many errors."
        verdict = "is more than chance" if self.p < _CHANCE else "could be chance"
        chance = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"
        return f"{self.better} is {self.points:.1f} points better than {self.worse}, which {verdict} ({chance})."


def differences(results: Sequence[Result]) -> list[Difference]:
    """A paired permutation test: how often is the gap as wide, if each clip's two scores may change places?"""
    found = []
    for better, worse in combinations(sorted(results, key=lambda each: each.wer), 2):
        gaps = np.array([b.score.errors - a.score.errors for a, b in zip(better.hearings, worse.hearings, strict=True)])
        chance = _chance()
        as_wide = sum(abs(gaps @ chance.choice((-1, 1), len(gaps))) >= abs(gaps.sum()) for _ in range(_RESAMPLES))
        p = float((as_wide + 1) / (_RESAMPLES + 1))
        found.append(Difference(better.name, worse.name, 100 * (worse.wer - better.wer), p))
    return found


def _rate(hearings: Sequence[Hearing]) -> float:
    return sum(each.score.errors for each in hearings) / max(1, sum(each.score.words for each in hearings))


def _chance() -> np.random.Generator:
    return np.random.default_rng(0)  # so that one table always gets one report
