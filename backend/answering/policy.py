"""The policy: asks each answerer in turn. One may answer part of a message, and the next ones then get the rest."""

from dataclasses import replace

from backend.answering import chatting, itself, moves, owners, quoting, reading
from backend.answering.answer import Answer, Plan
from backend.answering.intents import ABOUT_ITSELF, CANNOT_KNOW, Sentence, understand
from backend.answering.pictures import answers as pictures
from backend.answering.question import Question
from backend.errors import Incompatible


async def plan(question: Question) -> Plan:
    planned, in_full = await _first_that_answers(question), question.in_full(question.words)
    if question.blocked.found_in(planned.answer.text):
        return Plan(question.own("decline"))
    return replace(planned, in_full="" if in_full == question.words else in_full)


async def _first_that_answers(question: Question) -> Plan:
    said = Answer()
    for answerer in (owners.answer, moves.answer, itself.answer):
        if found := await answerer(question):
            answer, left = found
            said, question = said.then(answer), replace(question, sentences=left, is_whole=False)
            if not question.asking:
                return Plan(said)
    rest = await _picture(question) or await _documents(question) or await chatting.plan(question)
    return replace(rest, answer=said.then(rest.answer))


def sentences_of(words: str, shows_a_picture: bool, has_picture: bool, has_classifier: bool) -> tuple[Sentence, ...]:
    if not has_classifier:
        return (Sentence(words, suspected=frozenset(ABOUT_ITSELF)),) if words else ()
    sentences = understand(words, has_picture)
    # A picture can show a clock, the sky or a headline.
    return tuple(
        replace(each, intent="picture") if shows_a_picture and each.intent in CANNOT_KNOW else each
        for each in sentences
    )


async def _picture(question: Question) -> Plan | None:
    return await pictures.plan(question) if await pictures.is_about_the_picture(question) else None


async def _documents(question: Question) -> Plan | None:
    if not (library := question.loaded.library):
        return None
    if question.message.clips and question.message.transcript is None:
        raise Incompatible(
            "This booth answers from documents, and no engine transcribes. Type the question instead.",
            advice='Add an engine with role "listen".',
        )
    return await reading.plan(question, library) or Plan(await quoting.answer(question, library))
