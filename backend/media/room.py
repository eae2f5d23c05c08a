"""Tells a visitor from the hall around them, by level. A voice detector cannot, because babble is speech too.

Levels are in dBFS, of the speech band, over the last three frames.
"""

from collections import deque
from collections.abc import Iterable, Sequence

SILENT, _QUIET = -100.0, -55.0
_FRAMES_REMEMBERED, _FRAMES_TO_KNOW = 125, 15
_TO_START, _TO_GO_ON = 8, 3  # at most, above the room's loud moments; a steady noise needs less
_NEAR, _TOO_LOUD = -24, -29  # before a visitor has spoken: a voice at the microphone, and a room as loud as one
_BELOW_THE_VISITOR = 10  # from here down, a voice is somebody else's
_LEAST_LEAD = 9  # of the visitor's loud moments over the room's


class Room:
    def __init__(self) -> None:
        self._heard: deque[float] = deque(maxlen=_FRAMES_REMEMBERED)
        self._loud = self._usual = SILENT
        self.visitor: float | None = None  # the loudness of their last turn

    def learn(self, levels: Iterable[float]) -> None:
        """Takes levels at which the visitor did not speak."""
        self._heard.extend(levels)
        if len(ordered := sorted(self._heard)) >= _FRAMES_TO_KNOW:
            self._usual, self._loud = ordered[len(ordered) // 2], ordered[len(ordered) * 9 // 10]

    def relearn(self, levels: Iterable[float]) -> None:
        """Forgets the background level, and learns it from these levels."""
        self._heard.clear()
        self.learn(levels)

    def without_a_bang(self, level: float) -> float:
        """Caps the level of a sound that is no voice, or a slammed door would raise the threshold for seconds."""
        return min(level, max(self._usual + _TO_GO_ON, _QUIET))

    def threshold(self, to_start: bool) -> float:
        spread = self._loud - self._usual
        return self._loud + (min(_TO_START, 2 + 2 * spread) if to_start else min(_TO_GO_ON, spread))

    def is_near(self, level: float) -> bool:
        """Whether a voice is plainly the visitor's."""
        return level > (_NEAR if self.visitor is None else self.visitor - _BELOW_THE_VISITOR)

    def is_a_neighbour(self, loudness: float) -> bool:
        return self.visitor is not None and loudness < self.visitor - _BELOW_THE_VISITOR - _TO_GO_ON

    def masks(self, loudness: float) -> bool:
        """Whether the soft sounds of such a voice are lost in the room's."""
        return loudness - self._loud < 3 * _BELOW_THE_VISITOR

    @property
    def is_too_loud(self) -> bool:
        return self._usual > _TOO_LOUD if self.visitor is None else self._loud > self.visitor - _LEAST_LEAD


def loudness(levels: Sequence[float]) -> float:
    """Returns the level of a stretch's loud syllables, which one knock does not raise."""
    return sorted(levels)[-max(1, min(8, len(levels) // 6))]


def is_a_crowd(levels: Sequence[float], dips: float) -> bool:
    """Whether levels dip by less than `dips` decibels.

    One voice falls silent between syllables, and a crowd does not.
    """
    ordered = sorted(levels)
    return ordered[len(ordered) * 9 // 10] - ordered[len(ordered) // 10] < dips


def is_far_below(level: float, other: float) -> bool:
    return level < other - _BELOW_THE_VISITOR
