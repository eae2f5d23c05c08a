"""The check of what a model read: each sentence goes out only if its sources support it."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

from backend.answering.answer import Draft
from backend.answering.evidence import NAME, Evidence
from backend.documents.outline import DENIES
from backend.documents.passages import Passage
from backend.gate.reading import has_no_answer, is_in_doubt
from backend.text.clauses import split_sentences
from backend.text.figures import Figure, figures_in, known_figures, quantities_in
from backend.text.terms import terms_of


class Entailment(NamedTuple):
    """How likely it is that a claim follows from a premise, is unrelated to it, or contradicts it."""

    follows: float
    unrelated: float
    contradicts: float


_WORD_FOR_WORD, CONTRADICTED = Entailment(1, 0, 0), Entailment(0, 0, 1)
Entail = Callable[[str, str], Awaitable[Entailment]]  # of a premise and a claim

# docs/accuracy.md says on which sheets these were chosen.
_FOLLOWS, _CONTRADICTS, _ROW_IS_MISREAD = 0.8, 0.5, 0.2
_COPIED_TERMS, _SHORTEST_CLAIM = 2, 18  # terms, and characters
_MAX_SENTENCES, _MAX_CUTS = 3, 2
YES_OR_NO = re.compile(r"(?i)\W*(yes|no|s[iíì]|oui|non|ja|nein|sim|não)[,.!]\s*")
# That a sheet does not mention a thing is no ground to deny it.
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|cannot|nicht|kein\w*|pas|non|não)\b|n['’]t\b")
_LIMIT = re.compile(r"(?i)\b(?:only|without|free|nur|ohne|sin|sans|seulement|senza|sem|apenas)\b")
_CURRENCY = re.compile("[$€£¥]")
_LATER_CLAUSE = re.compile(r"[,;] (?=(?:so|but|not|which|with|including|as|making|while|however|offering)\b)")


@dataclass(frozen=True)
class Finding:
    text: str = ""  # what may be said of a sentence
    sources: tuple[Passage, ...] = ()  # of that; or, with no text, what it nearly said, which can be quoted


@dataclass(frozen=True)
class SupportCheck:
    evidence: Evidence
    question: str
    language: str | None
    entail: Entail

    async def findings(self, draft: Draft) -> AsyncGenerator[Finding, None]:
        """Yields one for each sentence, up to the first that fails. A reply that has no answer gives none."""
        async for sentence in _sentences(draft):
            yield (finding := await self._finding(sentence, is_in_doubt(draft.first_tokens)))
            if not finding.text:
                return

    async def _finding(self, sentence: str, is_doubted: bool) -> Finding:
        """A sentence that fails is tried without its last clauses, which is where a model adds things.

        One that the model itself doubted must pass whole, because what is true in it is seldom the answer.
        """
        opening = YES_OR_NO.match(sentence)
        if not (claim := sentence[opening.end() :] if opening else sentence):
            return Finding()
        cuts = [found.start() for found in _LATER_CLAUSE.finditer(claim, _SHORTEST_CLAIM)][::-1][:_MAX_CUTS]
        nearly = Finding()
        for words in [claim, *(f"{claim[:cut]}." for cut in cuts)]:
            alone = words[0].upper() + words[1:]
            sources = await asyncio.to_thread(self.evidence.sources_of, alone, self.question, self.language)
            entailment = await self._entailment(alone, sources)
            if entailment.follows > _FOLLOWS:
                # A yes or no is a claim too, about words of the question that may be in no source.
                is_answered = terms_of(self.question) <= terms_of(" ".join([words, *(each.key for each in sources)]))
                return Finding(
                    _with_conditions(opening[0] + words if opening and is_answered else alone, sources), sources
                )
            if is_doubted:
                break
            if not nearly.sources:
                nearly = Finding("", self._copied(alone, sources, entailment))
        return nearly

    async def _entailment(self, claim: str, sources: Sequence[Passage]) -> Entailment:
        """Code checks the figures and the names, and a model the rest."""
        if any(claim == each.own for each in sources):
            return _WORD_FOR_WORD
        if not sources:
            return CONTRADICTED
        premise, *ranked = self.evidence.premises(sources, claim, self.question)
        worked_out = figures_in(claim) - known_figures(premise, claim) - known_figures(self.question, claim)
        sums = _arithmetic(premise, self.question)
        if worked_out - sums.keys() or self._adds_to(premise, claim):
            return CONTRADICTED
        entailment = await self.entail(" ".join([premise, *map(sums.__getitem__, worked_out)]), claim)
        if worked_out:  # the entailment model cannot do sums, and code has done these
            return _WORD_FOR_WORD if entailment.contradicts < _CONTRADICTS else entailment
        if ranked and entailment.follows <= _FOLLOWS and entailment.contradicts < _CONTRADICTS:
            return await self.entail(ranked[0], claim)
        return entailment

    def _adds_to(self, premise: str, claim: str) -> bool:
        """Whether a claim has a name, a currency or a denial of its own. Other languages translate names."""
        names = terms_of(" ".join(NAME.findall(claim))) if (self.language or "en") == "en" else set()
        if names - terms_of(f"{premise} {self.question}"):
            return True
        if (currencies := {*_CURRENCY.findall(premise)}) and {*_CURRENCY.findall(claim)} - currencies:
            return True
        denials = {*_DENIAL.findall(claim)} - ({"no"} if self.language == "pt" else set())  # there it is "in the"
        return bool(denials) and not (_DENIAL.search(premise) or _LIMIT.search(premise))

    def _copied(self, claim: str, sources: Sequence[Passage], entailment: Entailment) -> tuple[Passage, ...]:
        """Returns the source that a failed claim took its words from, unless it is a row that the claim misread."""
        new = terms_of(claim) - terms_of(f"{self.question} {self.evidence.title}")
        copied = {each: new & terms_of(each.own) - terms_of(each.name) for each in sources}
        best = max(copied, key=lambda each: len(copied[each]), default=None)
        if not best or (best.is_a_row and entailment.contradicts > _ROW_IS_MISREAD):
            return ()
        return (best,) if len(copied[best]) >= _COPIED_TERMS or figures_in(" ".join(copied[best])) else ()


def _with_conditions(claim: str, sources: Sequence[Passage]) -> str:
    """Adds what a model left out of a true claim: a band such as "Ex-display only", or a footnote that limits it."""
    if _DENIAL.search(claim) or _LIMIT.search(claim.replace("free", "")):
        return claim
    for source in sources:
        labels = f"{source.lead.rstrip(':')}: {source.name.rpartition(': ')[0]}".split(": ")
        notes = [] if source.is_a_row else re.findall(r"\(([^()]+)\)", source.own)
        for condition in (*labels, *notes):
            if DENIES.search(condition) and "?" not in condition and terms_of(condition) - terms_of(claim):
                claim = f"{claim.rstrip('.')} ({condition})."
    return claim


def _arithmetic(premise: str, question: str) -> dict[Figure, str]:
    """Returns the sums and differences of figures with one unit, and their products with a count, each in words."""
    quantities = [each for each in quantities_in(premise) if each.unit != "time"]
    counts = [each.value for each in quantities_in(question) if not _CURRENCY.match(each.unit)]
    results = [(each.value * count, f"{count} of them come to", each.unit) for each in quantities for count in counts]
    for unit in {each.unit for each in quantities}:
        values = [each.value for each in quantities if each.unit == unit]
        results.append((sum(values, Decimal()), "Together they come to", unit))
        for first, second in combinations(values, 2):
            results.append((first + second, "Together they come to", unit))
            results.append((abs(first - second), "The difference is", unit))
    return {(value,): f"{words} {value} {unit}." for value, words, unit in results}


async def _sentences(draft: Draft) -> AsyncGenerator[str, None]:
    held, count = "", 0
    async for delta in draft.words:
        held += delta
        if has_no_answer(held) and held != "None":  # which may go on "of them"
            return
        *whole, held = _split(held)
        for sentence in whole:
            yield sentence
            if (count := count + 1) == _MAX_SENTENCES:
                return
    is_cut_off = draft.written.finish_reason == "length"
    if held.strip() and not (count and is_cut_off):
        yield " ".join((re.sub(r"\d[\d.,:/-]*$", "", held) if is_cut_off else held).split())


def _split(text: str) -> list[str]:
    """Splits off the sentences that are whole. An opening "Yes." belongs to the sentence after it."""
    start = opening.end() if (opening := YES_OR_NO.match(text)) else 0
    first, *later = split_sentences(text[start:]) or [""]
    return [text[:start] + first, *later[:-1], later[-1] + text[len(text.rstrip()) :]] if later else [text]
