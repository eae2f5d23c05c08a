"""The earlier messages of a conversation, with the booth's own sentences told apart from the answers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, dropwhile, pairwise

from backend.gate.requests import Message
from backend.showcase.encoder import embed_sentence
from backend.showcase.identity import Identity
from backend.showcase.intents import ABOUT_ITSELF, MAX_CHARACTERS, MOVES, is_a_yes, understand
from backend.text.clauses import split_clauses, split_sentences
from backend.text.turn_cues import is_asked

TURNS_REMEMBERED = 4  # for a follow-up
_MAX_SET_ASIDE, _MAX_RECALLED = 20, 20
_SURE_COSINE, _RELATED_COSINE = 0.5, 0.4
_BARE = 0.9  # a score that other words in the sentence would have lowered


class History:
    """A small model copies the booth's sentences in later turns, and answers again a question that is left bare.

    So an exchange that the booth answered is left out of the messages, and the visitor's side of it is set aside.
    """

    def __init__(self, messages: Sequence[Message], identity: Identity) -> None:
        self.for_a_model: list[Message] = []
        self.set_aside: list[str] = []
        self.only_about_itself: set[str] = set()
        self.last_reply: Message | None = None
        self.last_own_words: list[str] = []  # the keys of the booth's sentences in that reply
        self._said = [message.words for message in messages if message.role == "user"]
        for message in messages:
            if message.role == "assistant":
                self._add_reply(message, *identity.without_own_words(message.text))
            else:
                self.for_a_model.append(message)

    def _add_reply(self, reply: Message, rest: str, own_words: list[str]) -> None:
        if own_words != ["stop"]:
            self.last_reply, self.last_own_words = reply, own_words
        asked = self.for_a_model[-1] if self.for_a_model else reply
        if rest or not own_words:
            self.for_a_model.append(replace(reply, text=rest))
        elif asked.role == "user" and len(asked.words) <= MAX_CHARACTERS:
            self.set_aside = [*self.set_aside, asked.words][-_MAX_SET_ASIDE:]
            self.for_a_model[-1:] = [Message("user", pictures=asked.pictures)] if asked.pictures else []

    def find_bare_questions(self) -> None:
        """Marks what was set aside and says nothing about the visitor, such as "Are you a robot?"."""
        for words in {*self.set_aside}:
            if all(each.intent in (*ABOUT_ITSELF, *MOVES) and each.score > _BARE for each in understand(words)):
                self.only_about_itself.add(words)

    @property
    def turns(self) -> list[tuple[str, str]]:
        """The questions that the documents or a model answered, each with its answer."""
        pairs = pairwise(self.for_a_model)
        return [(asked.words, said.text) for asked, said in pairs if (asked.role, said.role) == ("user", "assistant")]

    @property
    def answered(self) -> list[tuple[str, str]]:
        return self.turns[-TURNS_REMEMBERED:]

    def since_the_last_question(self) -> list[tuple[str, str]]:
        """The last turn that asked something new, and those after it that only said "go on" or "again"."""
        turns = self.turns[-_MAX_SET_ASIDE:]
        for at in reversed(range(len(turns))):
            asked = turns[at][0]
            if not (is_a_yes(asked) or all(each.intent in MOVES or each.asks_nothing for each in understand(asked))):
                return turns[at:]
        return []

    def recall(self, question: str) -> str:
        """Returns the visitor's remark that a question asks about, with any later ones that may correct it."""
        said = [each for words in self._said[-_MAX_RECALLED:] for each in understand(words)]
        remarks = [each.text for each in said if each.asks_nothing and len(each.text.split()) > 2]
        asked = embed_sentence(question)
        cosines = {each: float(embed_sentence(each) @ asked) for each in remarks if len(each) <= MAX_CHARACTERS}
        from_the_first_sure = dropwhile(lambda each: cosines[each] < _SURE_COSINE, cosines)
        return " ".join(each for each in from_the_first_sure if cosines[each] > _RELATED_COSINE)


def unplayed(reply: Message) -> str:
    """Returns what a barge-in cut off, from the start of the sentence that it interrupted."""
    sentences = split_sentences(" ".join(split_clauses(reply.whole_text)))
    ends = accumulate(len(sentence.split()) for sentence in sentences)
    return " ".join(sentence for sentence, end in zip(sentences, ends, strict=True) if end > len(reply.text.split()))


def with_its_question_whole(reply: Message) -> Message:
    """Returns a reply uncut, if a barge-in cut only into its closing question."""
    rest = split_sentences(unplayed(reply))
    return replace(reply, text=reply.whole_text, whole_text="") if len(rest) == 1 and is_asked(rest[0]) else reply
