"""Answers about a picture. Its text is read as documents are, or quoted. Its look is left to the model that sees."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from backend.answering import chatting
from backend.answering.answer import Answer, Checked, Draft, Plan, chained
from backend.answering.checks.picture import within_the_picture
from backend.answering.checks.support import Finding, SupportCheck
from backend.answering.evidence import Evidence
from backend.answering.history import Exchange
from backend.answering.intents import SMALL_TALK, SURE
from backend.answering.pictures.layout import for_the_ear
from backend.answering.pictures.questions import wanted_of_a_picture
from backend.answering.pictures.text import MAX_QUOTED, ShownText
from backend.answering.question import Question
from backend.answering.reader import Reader
from backend.answering.reading import request_to_read
from backend.documents.passages import Passage
from backend.engines.engine import Engine
from backend.gate.requests import ChatRequest, Message
from backend.media.reading import text_of
from backend.showcase.edits import question_key
from backend.text.figures import figures_in, known_figures
from backend.text.phrasebook import phrasebook
from backend.text.terms import terms_of

_TOKENS_OF_A_POINTER, _MAX_TOKENS_POINTED_AT = 48, 20_000


async def is_about_the_picture(question: Question) -> bool:
    """Whether a question is about the picture and not the documents, on which a vision model would invent."""
    asked, library = [each for each in question.sentences if each.intent not in SMALL_TALK], question.loaded.library
    if not question.has_picture or [each.intent for each in question.asking] == ["recall"]:
        return False
    if not (library and asked) or all(each.intent == "picture" and each.score > SURE for each in asked):
        return True
    if any(name.lower() in question.words.lower() for name in question.loaded.showcase.vocabulary):
        return False
    match = await library.search(question.words, question.history.last_sources, question.language)
    if not question.has_classifier:
        return not match.passages
    if match.is_strong or any(each.intent == "product" for each in asked):
        return False
    is_in_its_text = question.pictures and question.pictures.mentions_the_question and not match.passages
    return bool(is_in_its_text) or all(each.intent == "picture" and "product" not in each.suspected for each in asked)


async def plan(question: Question) -> Plan:
    shown, seeing = question.pictures, await chatting.plan(question)
    if question.has_classifier and await asyncio.to_thread(wanted_of_a_picture, question.words) == "face":
        refusal = replace(question.own("no_faces"), declined=True)
        if not (shown and shown.text and seeing.request):
            return Plan(refusal)
        return Plan(
            request=shown.for_a_model_that_sees(seeing.request), check=partial(_only_printed_names, shown, refusal)
        )
    if not shown:
        return seeing
    since = list(takewhile(lambda each: not each.question.pictures, reversed(question.history.exchanges)))
    about_it = [] if question.message.pictures else question.history.exchanges[-len(since) - 1 :]
    return await PictureAnswerer(shown, question.reader, question.language).plan(seeing, about_it)


@dataclass(frozen=True)
class PictureAnswerer:
    shown: ShownText
    reader: Reader
    language: str | None

    async def plan(self, seeing: Plan, exchanges: Sequence[Exchange] = ()) -> Plan:
        """`seeing` is the plan for the model that sees, with none of the picture's text."""
        shown, request = self.shown, seeing.request
        if not request:
            return seeing
        with_text = await asyncio.to_thread(shown.for_a_model_that_sees, request)
        if request.response_format:  # a program that asks for JSON gets what comes
            return replace(seeing, request=with_text)
        if not (request.tools.functions or request.messages[-1].steps):
            if shown.wanted == "read":
                return Plan(self._read_aloud())
            if (
                shown.wanted == "text"
                and shown.passages
                and (own := await self._from_the_text(request, with_text, exchanges))
            ):
                return own
        check = partial(within_the_picture, shown, self._instead_of)
        return Plan(request=with_text, check=partial(chained, check, seeing.check))

    async def read_ahead(self) -> None:
        """Has the model read the text into its cache, before any question."""
        engine = self.reader.reading_well(None)
        if engine and engine.shares_cores and self.shown.passages and (evidence := await self._whole(engine)):
            await self.reader.first_token(engine, (self.reader.prompt(evidence.sheet), Message("user", "Hello.")))

    async def _from_the_text(
        self, request: ChatRequest, with_text: ChatRequest, exchanges: Sequence[Exchange]
    ) -> Plan | None:
        shown, reader = self.shown, self.reader
        engine = reader.reading_well(request.model)
        if engine and reader.can_check and (evidence := await self._whole(engine)):
            check = SupportCheck(evidence, shown.question, self.language, reader.entail)
            to_read = request_to_read(request, reader, engine, evidence, shown.question, self.language, exchanges)
            return Plan(request=to_read, check=partial(self._checked, check))
        if request.model not in (None, "", "default"):  # whoever names a model wants its own words
            return None
        if named := await asyncio.to_thread(shown.named):
            return Plan(self._quote(named))
        sampling = replace(request.sampling, max_tokens=_TOKENS_OF_A_POINTER, temperature=0)
        return Plan(request=replace(with_text, sampling=sampling), check=self._pointed_at)

    async def _whole(self, engine: Engine) -> Evidence | None:
        """Returns all the text, if the model can read that in time. From a part, it answers worse than a quote."""
        assert engine.capabilities
        # Twice a question's, because reading starts when the picture is shown.
        tokens = min(2 * self.reader.tokens_for_a_question(engine), engine.capabilities.context_tokens // 2)
        evidence = await asyncio.to_thread(self.shown.evidence, tokens)
        return evidence if len(evidence.passages) == len(self.shown.passages) else None

    async def _checked(self, check: SupportCheck, draft: Draft) -> Checked:
        said, sources, finding = "", list[Passage](), Finding()
        draft.words = _copying(draft.words, written := list[str]())
        async with aclosing(check.findings(draft)) as findings:
            async for finding in findings:
                if finding.text:
                    yield f" {finding.text}" if said else finding.text
                    said, sources = f"{said} {finding.text}", [*sources, *finding.sources]
        if said:
            yield Answer(marks=self.shown.marks(sources, said))
            return
        lines = await asyncio.to_thread(self.shown.named) or finding.sources
        if not lines and figures_in(reply := "".join(written)):  # OCR's broken lines seldom entail a whole sentence
            lines = await asyncio.to_thread(self._repeated_in, reply)
        yield self._quote(lines) if lines else self._not_found()

    async def _pointed_at(self, draft: Draft) -> Checked:
        """Quotes the lines that a model's reply repeats. Its own words are not used, as it does not read well."""
        yield await self._instead_of("".join([delta async for delta in draft.words]))

    async def _instead_of(self, reply: str) -> Answer:
        lines = await asyncio.to_thread(self._repeated_in, reply) if self.shown.passages else ()
        return self._quote(lines) if lines else self._not_found()

    def _repeated_in(self, reply: str) -> tuple[Passage, ...]:
        shown = self.shown
        if copied := [each for each in shown.passages if question_key(each.own) == question_key(reply)]:
            return (copied[0],)
        lines = shown.evidence(_MAX_TOKENS_POINTED_AT).sources_of(reply, shown.question)
        text, new = " ".join(each.own for each in lines), terms_of(reply) - terms_of(shown.question)
        if figures_in(reply):
            return lines if figures_in(reply) <= known_figures(text, reply) else ()
        return lines if 2 * len(new & terms_of(text)) > len(new) else ()

    def _quote(self, lines: Sequence[Passage]) -> Answer:
        """Quotes lines of the picture.

        If the question is about a column, one row would be a guess, so all are given.
        """
        if len(column := self.shown.with_their_columns(lines)) > max(len(lines), MAX_QUOTED):
            return Answer(self._say("in_a_table"), "booth", marks=self.shown.marks(column, ""))
        text = f"{self._say('it_says')} “{for_the_ear([each.own for each in column])}”"
        return Answer(text, "booth", marks=self.shown.marks(column, ""))

    def _read_aloud(self) -> Answer:
        if not (lines := [text_of(line) for reading in self.shown.newest for line in reading.lines]):
            return replace(Answer.of_the_booth(self._say("no_text"), "no_text"), declined=True)
        return Answer(f"{self._say('it_says')} “{for_the_ear(lines)}”", "booth")

    def _not_found(self) -> Answer:
        return replace(
            Answer.of_the_booth(self._say("not_in_the_picture"), "not_in_the_picture"), by="declined", declined=True
        )

    def _say(self, key: str) -> str:
        return phrasebook(self.language).sentences[key]


async def _copying(words: AsyncGenerator[str, None], copy: list[str]) -> AsyncGenerator[str, None]:
    async with aclosing(words):
        async for delta in words:
            copy.append(delta)
            yield delta


async def _only_printed_names(shown: ShownText, refusal: Answer, draft: Draft) -> Checked:
    reply = "".join([delta async for delta in draft.words])
    yield reply if shown.has_its_names(reply) else refusal
