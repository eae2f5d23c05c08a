"""A question, with all that an answerer may consult."""

from dataclasses import dataclass

from backend.answering.answer import Answer
from backend.answering.history import History
from backend.answering.identity import Identity
from backend.answering.intents import SMALL_TALK, Sentence
from backend.answering.pictures.text import ShownText
from backend.answering.reader import Reader
from backend.documents.follow_ups import is_elliptical, with_a_subject
from backend.gate.requests import ChatRequest, Message
from backend.showcase.facts import Facts
from backend.showcase.guardrail import BlockedWords
from backend.showcase.loaded import LoadedShowcase


@dataclass(frozen=True)
class Question:
    request: ChatRequest  # its newest message is transcribed, if an engine can do that
    sentences: tuple[Sentence, ...]  # of that message, without those that have been answered
    language: str | None
    history: History
    pictures: ShownText | None  # their text, if the model that sees them needs it
    loaded: LoadedShowcase
    identity: Identity
    reader: Reader
    blocked: BlockedWords
    has_classifier: bool
    is_whole: bool = True  # none of its sentences has been answered

    @property
    def message(self) -> Message:
        return self.request.messages[-1]

    @property
    def asking(self) -> list[Sentence]:
        return [each for each in self.sentences if not each.asks_nothing]

    @property
    def words(self) -> str:
        """What is left to answer, without any hello or thanks."""
        return " ".join(each.text for each in self.sentences if each.intent not in SMALL_TALK)

    @property
    def has_picture(self) -> bool:
        return any(message.pictures for message in self.request.messages)

    @property
    def facts(self) -> Facts:
        return self.reader.facts(self.loaded)

    def in_full(self, text: str) -> str:
        """Words a follow-up so that it stands alone: after a row of a table, "it" is the thing of that row."""
        last = self.history.last
        names = {each.name for each in last.answer.sources} if last else set()
        if last and is_elliptical(text):
            return f"{last.question.words} {text}"
        return with_a_subject(text, names.pop()) if len(names) == 1 and all(names) else text

    def own(self, key: str) -> Answer:
        """Returns one of the booth's own sentences, in the question's language."""
        return self.identity.answer(key, self.language)
