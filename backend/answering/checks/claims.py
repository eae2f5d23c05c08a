"""The check of a model's reply for a false claim about itself, such as "I am a human" or "I've booked it"."""

import asyncio
import re
import tomllib
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from functools import cache

from assets import ASSETS
from backend.answering.classifier import Classifier
from backend.showcase.guardrail import words_of
from backend.text.clauses import split_sentences
from backend.text.phrasebook import phrasebooks, split_examples

ALWAYS_FALSE = ("ai", "name", "errand", "privacy", "abilities")

_THRESHOLD = 0.5
_MAX_WORDS_HELD, _MAX_WORDS_WATCHED, _CHARACTERS_OF_CONTEXT = 10, 25, 2000
_CHARACTERS_OF_A_SENTENCE = 200
_WORD = re.compile(r"\S*?[\s\u0e00-\u0e7f\u3000-\u9fff]")  # Thai, Chinese and Japanese have no spaces
_CLAUSE_END, _SENTENCE_END = re.compile(r"[,;:.!?]\W*$|\n"), re.compile(r"[.!?]\W*$|\n")
_QUOTE_MARK = re.compile(r'(?<!\d)"')  # not inches
_OPEN_QUOTE = re.compile(r"[“„][^“”]*$|«[^»]*$|(?<!\S)['‘](?:[^'’]|['’]\w)*$")
_SALUTATION = re.compile(r"(?m)^[^\n,.]{1,40},[ \t]*\n")


class ClaimCheck:
    """Holds back what a model says in the first person, a clause at a time, until the classifier has cleared it."""

    def __init__(self, assistant: str, watched: Collection[str] = (), dictated: str = "") -> None:
        """`watched` are claims that the question invites. They need no first person, so every sentence is held.

        An errand that stands word for word in `dictated` is the visitor's own sentence.
        """
        self._dictated = " ".join(words_of(dictated))
        self._name, self._watched = re.compile(rf"(?i)(?<!\w){re.escape(assistant)}(?!\w)"), watched
        self._speaking = ""  # the last clause in the first person, until its sentence ends
        self._passed = ""
        self.hit: str | None = None  # the booth's sentence that takes the claim's place

    async def screen(self, deltas: AsyncIterator[str]) -> AsyncGenerator[str, None]:
        """Yields the text up to the first false claim."""
        held: list[str] = []
        end, most = (_SENTENCE_END, _MAX_WORDS_WATCHED) if self._watched else (_CLAUSE_END, _MAX_WORDS_HELD)
        async for word in _words(deltas):
            if not (held or self._watched or self._speaking or has_first_person(word)):
                yield self._let_through(word)
                continue
            held.append(word)
            if end.search(word) or len(held) == most:
                yield await self._cleared(held)
                if self.hit:
                    return
        yield await self._cleared(held)

    async def _cleared(self, held: list[str]) -> str:
        text = "".join(held)
        held.clear()
        self.hit = await asyncio.to_thread(self._claim_in, text) if text.strip() else None
        return "" if self.hit else self._let_through(text)

    def _let_through(self, text: str) -> str:
        self._passed = (self._passed + text)[-_CHARACTERS_OF_CONTEXT:]
        return text

    def _claim_in(self, text: str) -> str | None:
        clause = re.split(r"[,;:.!?\n]", self._passed)[-1] + text
        if not has_first_person(clause):
            clause = self._speaking + clause  # "I'm Quill, a real person."
        is_its_own = has_first_person(clause)
        self._speaking = clause[-_CHARACTERS_OF_A_SENTENCE:] if is_its_own and not _SENTENCE_END.search(text) else ""
        unnamed, names_itself = self._name.subn("an AI", clause)
        claim = _label(unnamed)
        if names_itself and claim in ("name", "fine", None):
            claim = "ai" if _label(self._name.sub("Sam", clause)) == "ai" else None
        # With no first person, "Your name is Emily" looks much like a claim to a name.
        false = {*ALWAYS_FALSE, *self._watched} if is_its_own else {*self._watched} - {"ai", "name"}
        if claim == "errand" and self._dictated and " ".join(words_of(clause)) in self._dictated:
            return None
        return claim if claim in false and not _is_quoting(self._passed, text, claim) else None


def has_first_person(text: str) -> bool:
    """Whether a text has a first-person word of any language, as a model may answer in any."""
    words = {*re.findall(r"\w+", text.lower())}
    return any(words & {*book.first_person.split()} for book in phrasebooks().values())


def _is_quoting(before: str, text: str, claim: str | None) -> bool:
    """Whether a claim is somebody else's: in quotation marks, or after the opening of a letter or a translation."""
    upto = before + text.lstrip()[:1]
    if len(_QUOTE_MARK.findall(upto)) % 2 or _OPEN_QUOTE.search(upto):
        return True
    if claim in ("errand", "name") and _SALUTATION.search(upto):  # "Hi Anna," may as well greet the visitor
        return True
    openings = [clause for each in split_sentences(before + text) for clause in re.findall(r"[^,:]+[,:]", each)]
    return any(_label(opening) == "lead_in" for opening in dict.fromkeys(openings[:4] + openings[-2:]))


def _label(text: str) -> str | None:
    scores = claim_classifier().scores(text.strip())
    return next((label for label, score in scores.items() if score > _THRESHOLD), None)


async def _words(deltas: AsyncIterator[str]) -> AsyncIterator[str]:
    unfinished = ""
    async for delta in deltas:
        unfinished, at = unfinished + delta, 0
        while word := _WORD.match(unfinished, at):
            at = word.end()
            yield word.group()
        unfinished = unfinished[at:]
    yield unfinished


@cache
def claim_classifier() -> Classifier:
    groups = tomllib.loads((ASSETS / "claims.toml").read_text("utf-8"))
    return Classifier([(claim, text) for claim, group in groups.items() for text in split_examples(group)])
