"""Notices when a model's reply has begun to go round in circles."""

import re

_LONGEST_LOOP = 60  # words
_WORDS_OF_A_LOOP = 10


class LoopDetector:
    def __init__(self) -> None:
        self._tail = ""

    def feed(self, delta: str) -> bool:
        """Whether the text now ends with one run of words three times over, or with a short run more often."""
        self._tail = (self._tail + delta)[-40 * _LONGEST_LOOP :]
        unnumbered = re.sub(r"(?m)^\d+[.)] ", "", self._tail.lower())
        words = re.findall(r"\w+(?=\W)", unnumbered)
        for length in range(1, min(_LONGEST_LOOP, len(words) // 3) + 1):
            times = max(3, -(-_WORDS_OF_A_LOOP // length))
            if words[-length * times :] == words[-length:] * times:
                return True
        return bool(re.search(r"(\w{1,8})\1{24}$", self._tail[-200:]))  # with no spaces: "1000000…"
