"""Spoken consent: the visitor reads a passage with random words, so that no earlier recording can pass."""

import re
import secrets
import time
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches
from itertools import pairwise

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
WORDS = (
    "airport apple banana basket bicycle blanket butterfly camera candle chicken chocolate coffee computer crocodile "
    "diamond dinosaur doctor dragon elephant engine family festival finger forest garden giraffe guitar helicopter "
    "holiday hospital island jacket jungle kangaroo kitchen lemon library machine magazine monkey morning mountain "
    "museum newspaper ocean orange painting pencil penguin pepper piano picture planet potato pyramid rabbit rainbow "
    "river sandwich spider station strawberry sugar summer table telephone tiger tomato umbrella village volcano window"
).split()
WORDS_ASKED, _WORDS_NEEDED, _SPARE_WORDS, _MIN_SIMILARITY = 5, 4, 3, 0.65
_CONSENT_WORDS = ("own", "voice", "agree", "copied")
_SOUNDS_LIKE_AGREE = re.compile(r"\bi\S* (?:\w+ )?\w*(?:gre|r[ei][ea])")  # Whisper writes "I greet" and "I'd read"
_REFUSES = re.compile(
    r"no|not|never|nobody|cannot|\w+n't|dis(?:agree|sent)\w*|refus\w+|regret|reject|object|deny|decline|forbid|withdraw"
    r"|revoke|retract|hardly|kidding|joking"
)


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
        words = secrets.SystemRandom().sample(WORDS, WORDS_ASKED)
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
                "Cloning here needs spoken consent, and each passage counts once, for ten minutes. Read a fresh one.",
                param="consent",
            )
        return challenge

    def redeem(self, visitor: str, challenge_id: str, transcript: str) -> None:
        challenge = self.find(visitor, challenge_id)
        del self._open[visitor, challenge_id]
        if objection := objection_to(challenge, transcript):
            raise Forbidden(f"{objection} Please read the new passage, close to the microphone.", param="consent")


def objection_to(challenge: Challenge, transcript: str) -> str | None:
    """Return why a transcript is not a reading of the passage, or None. Small transcription errors are allowed."""
    heard, opening = _words(transcript), _words(f"{_SENTENCE} My words today are")
    if refusal := next(filter(_REFUSES.fullmatch, heard), None):
        return f'I heard "{refusal}", so I did not take that as your consent.'
    # The random words start after the last part of the opening that was transcribed correctly.
    *blocks, _ = SequenceMatcher(None, opening, heard, autojunk=False).get_matching_blocks()
    matched = {opening[at] for block in blocks for at in range(block.a, block.a + block.size)}
    end = next((block.b + block.size for block in reversed(blocks) if block.size > 1), 0)
    said, rest = " ".join(heard[:end]), [word for word in heard[end:] if word != "and"]
    fresh = _in_order(challenge.words, rest)
    agrees = _SOUNDS_LIKE_AGREE.search(said) and SequenceMatcher(None, said, " ".join(opening), False).ratio() >= 0.7
    if not agrees or len(fresh) < _WORDS_NEEDED:
        missed = [word for word in _CONSENT_WORDS if word not in matched and not agrees]
        missed += [word for word in challenge.words if word not in fresh]
        return f"I did not catch these words: {', '.join(missed or _CONSENT_WORDS)}."
    unheard = len(opening) - max(block.a + block.size for block in blocks if block.size > 1)
    if (
        len(rest) > WORDS_ASKED + _SPARE_WORDS + unheard or end > len(opening) + 2 * _SPARE_WORDS
    ):  # it could be another's voice
        return "I heard more than the passage."
    return None


def _in_order(wanted: tuple[str, ...], heard: list[str]) -> set[str]:
    """Return the most wanted words that were heard in order, fuzzily. The order stops chance matches from passing."""
    candidates = [each for word, after in pairwise([*heard, ""]) for each in (word, word + after)]
    nearest = [match for each in candidates for match in get_close_matches(each, wanted, 1, _MIN_SIMILARITY)]
    runs: dict[str, set[str]] = {}
    for word in nearest:
        before = (run for last, run in runs.items() if wanted.index(last) < wanted.index(word))
        runs[word] = max(before, key=len, default=set()) | {word}
    return max(runs.values(), key=len, default=set())


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower().replace("’", "'"))
