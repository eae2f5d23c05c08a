"""Ends a stream of text before the first of some strings, wherever its pieces were cut."""

from collections.abc import Sequence


class StopStrings:
    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held = tuple(filter(None, stops)), ""
        self.hit = False

    def feed(self, delta: str) -> str:
        """The text that is sure to come before any stop. What could be the start of one is held back."""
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
