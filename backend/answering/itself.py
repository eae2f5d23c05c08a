"""Answers with the booth's own sentences: about the assistant, and to small talk."""

from dataclasses import replace

from backend.answering.answer import Answer
from backend.answering.intents import ABOUT_ITSELF, CANNOT_KNOW, SMALL_TALK, SURE, Sentence
from backend.answering.question import Question
from backend.documents.follow_ups import is_elliptical


async def answer(question: Question) -> tuple[Answer, tuple[Sentence, ...]] | None:
    own = [each for each in question.asking if each.intent in ABOUT_ITSELF and not await _is_covered(each, question)]
    if not own:
        key = _courtesy(question)
        return (question.own(key), ()) if key else None
    intents = list(dict.fromkeys(each.intent for each in own))
    keys = [each for each in intents if not (each == "name" and {"ai", "maker"} & {*intents})]
    is_declined = own == question.asking and bool({*intents} & {*CANNOT_KNOW})
    keys += ["decline"] if is_declined and question.loaded.library else []
    text = " ".join(question.own(key).text for key in keys)
    left = tuple(each for each in question.sentences if each not in own)
    return replace(Answer.of_the_booth(text, *keys), declined=is_declined), left


def decline(question: Question) -> Answer:
    """Returns what is said where the documents have no answer."""
    last = question.history.last
    cannot_know = [key for key in last.answer.own if key in CANNOT_KNOW] if last else []
    if question.is_whole and cannot_know and is_elliptical(question.words):  # "And in Tokyo?"
        return question.own(cannot_know[0]).then(question.own("decline"))
    if question.is_whole and any(each.intent == "personal" and each.score > SURE for each in question.sentences):
        return question.own("ai")
    is_a_remark = not question.asking and all(each.score > SURE for each in question.sentences)
    return question.own("noted" if is_a_remark and question.sentences else "decline")


async def _is_covered(sentence: Sentence, question: Question) -> bool:
    """Whether the documents answer what sounds like a question about the assistant: "Where is the data kept?"."""
    if not (library := question.loaded.library):
        return False
    # "What is the lowest temperature?" may be about a kettle, which a model that has read the sheet can tell.
    is_read = sentence.intent in CANNOT_KNOW and question.reader.way(question.loaded, question.request.model).whole
    if sentence.score > SURE and not is_read:
        return False
    match = await library.search(sentence.text, question.history.last_sources, question.language)
    return match.is_strong or bool(is_read and (match.passages or sentence.score <= SURE))


def _courtesy(question: Question) -> str | None:
    """Returns the answer to mere small talk, unless a model may give it in the prompt's tone."""
    sentences = question.sentences
    if not sentences or question.message.pictures or any(each.intent not in SMALL_TALK for each in sentences):
        return None
    last = sentences[-1].intent
    return last if question.loaded.library or (last == "greeting" and question.loaded.showcase.greeting) else None
