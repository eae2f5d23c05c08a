"""Truncates streamed text at the first stop string, even one that spans deltas."""

from collections.abc import Sequence


class StopStrings:
    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held = tuple(filter(None, stops)), ""
        self.hit = False

    def feed(self, delta: str) -> str:
        """Return the text that is sure to precede any stop string. A possible start of one is held back."""
        if self.hit:
            return ""
        text = self._held + delta
        # The first to be complete wins, as it would if the text came a letter at a time.
        if found := [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.hit, self._held = True, ""
            return text[: min(found)[1]]
        near_the_end = range(max(0, len(text) - max(map(len, self._stops), default=0)), len(text))
        safe = next((at for at in near_the_end if any(stop.startswith(text[at:]) for stop in self._stops)), len(text))
        self._held = text[safe:]
        return text[:safe]

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held
