"""Spoken consent: a passage with fresh words, which no recording made earlier can hold."""

import re
import secrets
import time
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches

from cachetools import TTLCache

from backend.errors import Forbidden

CHALLENGE_SECONDS = 600
# Varied sounds, and about twelve seconds long.
PASSAGE = (
    "On a bright morning in June, we packed a huge basket and walked down to the shore. The water was cool, "
    "the children were laughing, and a yellow boat drifted slowly past the old stone bridge."
)

# Not "I agree to", which Whisper often hears as "I greet a".
_SENTENCE = "This is my own voice, and I agree that it may be copied for this demonstration."
_WORDS = (
    "airport apple banana basket bicycle blanket butterfly camera candle chicken chocolate coffee computer crocodile "
    "diamond dinosaur doctor dragon elephant engine family festival finger forest garden giraffe guitar helicopter "
    "holiday hospital island jacket jungle kangaroo kitchen lemon library machine magazine monkey morning mountain "
    "museum newspaper ocean orange painting pencil penguin pepper piano picture planet potato pyramid rabbit rainbow "
    "river sandwich spider station strawberry sugar summer table telephone tiger tomato umbrella village volcano window"
).split()
_WORDS_ASKED, _WORDS_NEEDED = 5, 4


@dataclass(frozen=True)
class Challenge:
    id: str
    words: tuple[str, ...]
    issued: float = field(default_factory=time.monotonic)

    @property
    def passage(self) -> str:
        return f"{_SENTENCE} My words today are {', '.join(self.words[:-1])} and {self.words[-1]}."


class Challenges:
    def __init__(self) -> None:
        self._open: TTLCache[tuple[str, str], Challenge] = TTLCache(10_000, CHALLENGE_SECONDS)

    def issue(self, visitor: str) -> Challenge:
        words = secrets.SystemRandom().sample(_WORDS, _WORDS_ASKED)
        challenge = Challenge(f"consent_{secrets.token_hex(12)}", tuple(words))
        self._open[visitor, challenge.id] = challenge
        return challenge

    def with_passage(self, visitor: str, passage: str) -> Challenge | None:
        mine = (challenge for (owner, _), challenge in self._open.items() if owner == visitor)
        return next((challenge for challenge in mine if challenge.passage == passage), None)

    def find(self, visitor: str, challenge_id: str) -> Challenge:
        challenge = self._open.get((visitor, challenge_id))
        if challenge is None:
            raise Forbidden(
                "Cloning here needs spoken consent, and each passage counts once, for ten minutes. Read a fresh one. "
                "A program gets it from POST /v1/audio/voices/challenge, and sends its id as consent.",
                param="consent",
            )
        return challenge

    def redeem(self, visitor: str, challenge_id: str, transcript: str) -> None:
        challenge = self.find(visitor, challenge_id)
        del self._open[visitor, challenge_id]
        if not is_read_aloud(challenge, transcript):
            raise Forbidden(
                f'The recording does not match the passage. This was heard: "{transcript}" '
                "Read a fresh passage, all of it and nothing else.",
                param="consent",
            )


def is_read_aloud(challenge: Challenge, transcript: str) -> bool:
    heard, asked = _words(transcript), _words(challenge.passage)
    fresh = sum(bool(get_close_matches(word, heard, 1, 0.8)) for word in challenge.words)
    consents = get_close_matches("agree", heard, 1, 0.85) and not {"not", "don't", "never"} & set(heard)
    # Much else in the recording could be somebody else's voice.
    matches = SequenceMatcher(None, heard, asked).ratio() >= 0.7 and len(heard) <= len(asked) + 6
    return bool(fresh >= _WORDS_NEEDED and consents and matches)


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower().replace("’", "'"))
