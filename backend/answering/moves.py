"""Answers a move in the conversation: "Stop", "Say that again" or "Go on"."""

from dataclasses import replace

from backend.answering import quoting
from backend.answering.answer import Answer
from backend.answering.history import Exchange, is_cut_only_in_its_question, unplayed
from backend.answering.intents import MOVES, Sentence, is_a_yes
from backend.answering.question import Question
from backend.text.turn_cues import is_a_backchannel


async def answer(question: Question) -> tuple[Answer, tuple[Sentence, ...]] | None:
    move, last, library = _move(question), question.history.last, question.loaded.library
    if move is None:
        return None
    if move == "stop":
        return replace(question.own("stop"), is_silent=True), ()
    if last is None:  # with no documents, "Go on" as a first message is no move
        return (question.own("nothing_said"), ()) if move == "repeat" or library else None
    if last.answer.facts_version not in (0, question.loaded.facts_version):
        return question.own("changed"), ()
    if move == "repeat":
        return replace(last.answer, text=last.reply.whole_text or last.reply.text, by="booth", declined=False), ()
    if (cut_off := unplayed(last.reply)) and not _takes_up_the_offer(question, last):
        return replace(last.answer, text=cut_off, by="booth", declined=False, own=(), own_lengths=(0, 0)), ()
    if library and last.answer.sources and not last.answer.rest and question.reader.way(question.loaded).whole:
        return None  # the model goes on
    if last.answer.rest:
        return quoting.more(question, last.answer), ()
    said_nothing_itself = not last.answer.without_own_words(last.reply.whole_text or last.reply.text)
    return (question.own("nothing_more"), ()) if said_nothing_itself or (library and not question.has_picture) else None


def _move(question: Question) -> str | None:
    asking, last = question.asking, question.history.last
    if last and last.answer.is_unfinished and is_a_yes(question.message.words):
        return "go_on"
    if last and is_a_backchannel(question.message.words) and unplayed(last.reply):
        # It cut in only because the client stops a reply at any speech.
        return None if _takes_up_the_offer(question, last) else "go_on"
    return asking[-1].intent if asking and all(each.intent in MOVES for each in asking) else None


def _takes_up_the_offer(question: Question, last: Exchange) -> bool:
    """Whether the visitor said yes without waiting for the end of "Shall I go on?"."""
    return is_a_yes(question.message.words) and is_cut_only_in_its_question(last.reply)
