"""The earlier turns of a conversation, each with the record of how it was answered."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, dropwhile
from typing import NamedTuple

from cachetools import TTLCache

from backend.answering.answer import Answer
from backend.answering.intents import ABOUT_ITSELF, MAX_CHARACTERS, MOVES, understand
from backend.documents.passages import Passage
from backend.gate.requests import Message
from backend.helper.encoder import embed_sentence
from backend.text.clauses import split_clauses, split_sentences
from backend.text.turn_cues import is_asked

TURNS_REMEMBERED = 4  # for a follow-up
_PASSAGES_KEPT, _SECONDS_KEPT = 400_000, 3600
_MAX_SET_ASIDE, _MAX_RECALLED = 20, 20
_SURE_COSINE, _RELATED_COSINE = 0.5, 0.4
_BARE = 0.9  # a score that other words in the sentence would have lowered


class Records:
    """Finds a reply's record by a hash of its text, because a caller over HTTP sends its history as text.

    A record has no word of the reply or of the visitor's.
    """

    def __init__(self) -> None:
        self._answers: TTLCache[bytes, Answer] = TTLCache(
            _PASSAGES_KEPT, _SECONDS_KEPT, getsizeof=lambda answer: 20 + len(answer.rest)
        )

    def keep(self, answer: Answer) -> None:
        self._answers[_digest(answer.text)] = replace(answer, text="", marks=())

    def of(self, reply: Message) -> Answer:
        """Returns a reply's record. One with no record counts as a model's."""
        key = _digest(reply.whole_text or reply.text)
        if answer := self._answers.get(key):
            self._answers[key] = answer  # for as long as its conversation goes on
        return answer or Answer()


class Exchange(NamedTuple):
    question: Message
    reply: Message
    answer: Answer


class History:
    def __init__(self, messages: Sequence[Message], records: Records) -> None:
        self._messages = messages
        self._answers = {at: records.of(each) for at, each in enumerate(messages) if each.role == "assistant"}
        self.exchanges = [
            Exchange(
                messages[at - 1] if at and messages[at - 1].role == "user" else Message("user"), messages[at], answer
            )
            for at, answer in self._answers.items()
            if answer.own != ("stop",)
        ]

    @property
    def last(self) -> Exchange | None:
        return self.exchanges[-1] if self.exchanges else None

    @property
    def last_sources(self) -> tuple[Passage, ...]:
        recent = reversed(self.exchanges[-TURNS_REMEMBERED:])
        return next((each.answer.sources for each in recent if each.answer.sources), ())

    def for_a_model(self) -> tuple[list[Message], list[str]]:
        """Returns the messages without the exchanges that the booth answered, and the visitor's side of those.

        A small model copies the booth's sentences in later turns, and answers again a question that is left bare.
        """
        messages, set_aside = list[Message](), list[str]()
        for at, message in enumerate(self._messages):
            answer, asked = self._answers.get(at), messages[-1] if messages else message
            if not (answer and answer.own):
                messages.append(message)
            elif rest := answer.without_own_words(message.whole_text or message.text):
                messages.append(message if message.whole_text else replace(message, text=rest))
            elif asked.role == "user" and len(asked.words) <= MAX_CHARACTERS:
                set_aside.append(asked.words)
                messages[-1:] = [Message("user", pictures=asked.pictures)] if asked.pictures else []
        return messages, set_aside[-_MAX_SET_ASIDE:]

    def recall(self, question: str) -> str:
        """Returns the visitor's remark that a question asks about, with any later ones that may correct it."""
        theirs = [message.words for message in self._messages if message.role == "user"]
        said = [each for words in theirs[-_MAX_RECALLED:] for each in understand(words)]
        remarks = [each.text for each in said if each.asks_nothing and len(each.text.split()) > 2]
        asked = embed_sentence(question)
        cosines = {each: float(embed_sentence(each) @ asked) for each in remarks if len(each) <= MAX_CHARACTERS}
        from_the_first_sure = dropwhile(lambda each: cosines[each] < _SURE_COSINE, cosines)
        return " ".join(each for each in from_the_first_sure if cosines[each] > _RELATED_COSINE)


def is_only_about_itself(words: str) -> bool:
    """Whether words say nothing about the visitor, as "Are you a robot?" does."""
    return all(each.intent in (*ABOUT_ITSELF, *MOVES) and each.score > _BARE for each in understand(words))


def unplayed(reply: Message) -> str:
    """Returns what a barge-in cut off, from the start of the sentence that it interrupted."""
    sentences = split_sentences(" ".join(split_clauses(reply.whole_text)))
    ends = accumulate(len(sentence.split()) for sentence in sentences)
    return " ".join(sentence for sentence, end in zip(sentences, ends, strict=True) if end > len(reply.text.split()))


def is_cut_only_in_its_question(reply: Message) -> bool:
    rest = split_sentences(unplayed(reply))
    return len(rest) == 1 and is_asked(rest[0])


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.strip().encode(errors="replace")).digest()
