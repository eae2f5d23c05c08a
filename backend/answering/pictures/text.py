"""The text in a turn's pictures: the lines that a question names, and what a model is given of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from backend.answering.evidence import Evidence, narrowed
from backend.answering.pictures.layout import has_text, is_a_chart, passages_of
from backend.answering.pictures.questions import wanted_of_a_picture
from backend.documents.lookup import Lookup
from backend.documents.passages import Passage
from backend.events import Marks
from backend.gate.requests import ChatRequest, Message
from backend.gate.text import estimate_tokens
from backend.media.pictures import Picture
from backend.media.reading import Reading
from backend.text.figures import figures_in
from backend.text.terms import terms_asked, terms_of

_OF_THE_PICTURE = terms_of("amount receipt bill picture photo here table menu item")
_TOKENS_FOR_A_SMALL_MODEL = 450
_OPENING_LINES = 3
MAX_QUOTED = 8  # lines


class ShownText:
    def __init__(
        self, readings: Mapping[Picture, Reading], newest: Sequence[Picture], question: str, has_classifier: bool
    ) -> None:
        self._readings, self.question = readings, question
        self.wanted = wanted_of_a_picture(question) if has_classifier else "text"
        self.newest = [readings[each] for each in newest if each in readings and has_text(readings[each])]
        self.text = "\n".join(each.text for each in readings.values() if has_text(each))
        self._charts = {picture for picture, each in readings.items() if is_a_chart(each)}
        self._lines = {
            passage: (picture, line)
            for at, (picture, reading) in enumerate(readings.items(), 1)
            if has_text(reading) and picture not in self._charts
            for passage, line in passages_of(reading, f"Picture {at}").items()
        }
        self.passages = [each for each, (picture, _) in self._lines.items() if picture in newest]  # of the newest
        self._lookup = Lookup(self.passages)
        if self.wanted == "scene" and self._lookup.tables.has_a_column_for(question):
            self.wanted = "text"

    @property
    def mentions_the_question(self) -> bool:
        return bool(terms_of(self.question) & terms_of(self.text))

    @property
    def names_what_is_asked(self) -> bool:
        """Like `mentions_the_question`, without words for the picture itself, such as "receipt"."""
        return bool((terms_of(self.question) - _OF_THE_PICTURE) & terms_of(self.text))

    def named(self) -> tuple[Passage, ...]:
        """Returns the rows or lines that have all the words of the question. A label with just those words wins."""
        asked = terms_of(self.question) - _OF_THE_PICTURE
        with_all = self._lookup.with_all(asked) if asked else []
        lines, rows = ([each for each in with_all if each.is_a_row == kind] for kind in (False, True))
        only_row = rows if len(rows) == 1 else []
        around = " ".join(each.own for each in self.passages if not each.is_a_row)
        words = [word for word in self.question.split() if not terms_of(word) or terms_of(word) - _OF_THE_PICTURE]
        lines = [each for each in lines if terms_of(each.own) - asked]
        exact = [each for each in lines if terms_of(each.own.partition(":")[0]) == asked]
        found = exact or self._lookup.tables.find(" ".join(words), (), terms_of(around)) or lines or only_row
        return tuple(found) if len(found) <= MAX_QUOTED else ()

    def with_their_columns(self, lines: Sequence[Passage]) -> tuple[Passage, ...]:
        """Replaces a row that the question does not point to: by the rows that it names, or by its whole column."""
        asked, newest, found = terms_asked(self.question), set(self.passages), list[Passage]()
        for line in lines:
            is_a_guess = line.is_a_row and not asked & terms_of(" ".join(value for _, value in line.cells))
            found += self._lookup.tables.around(line, self.question) if is_a_guess and line in newest else [line]
        return tuple(dict.fromkeys(found))

    def evidence(self, tokens: int) -> Evidence:
        """Returns all the lines if they fit, so that a model's cache serves every question about them."""
        return Evidence(self._within(self.passages, tokens), "", (), self._lookup.tables.length_of)

    def for_a_model_that_sees(self, request: ChatRequest) -> ChatRequest:
        """Adds the text to the messages. One tile is then enough, except for a chart, whose text only misleads."""
        messages = tuple(map(self._with_text, request.messages))
        pages = (page for each in self._readings if each not in self._charts for page in (each.jpeg, *each.more_pages))
        return replace(request, messages=messages, glanced_at=frozenset(pages))

    def marks(self, sources: Sequence[Passage], said: str) -> tuple[Marks, ...]:
        """Boxes the sources. Of a row, those are its name and the cells that were said."""
        boxes: dict[Picture, list[object]] = {}
        for source in sources:
            picture, line = self._lines[source]
            cells = " ".join(value for _, value in narrowed(source, said, self.question).cells)
            phrases = [line[0], *(each for each in line[1:] if each.text in cells)] if source.is_a_row else line
            boxes.setdefault(picture, []).extend(each.corners for each in phrases if each.corners)
        return tuple(Marks(picture, tuple(dict.fromkeys(its))) for picture, its in boxes.items() if its)[-1:]  # type: ignore[arg-type]

    def has_its_names(self, answer: str) -> bool:
        """Whether an answer to "Who is this?" takes its names from the text, as from a badge or a card."""
        names = terms_of(" ".join(re.findall(r"\b[A-Z][\w'’-]+", answer)))
        return bool(names) and names <= terms_of(self.text) | {"he", "she", "her", "his"}

    def _within(self, passages: Sequence[Passage], tokens: int) -> list[Passage]:
        """Returns the opening, the lines nearest to the question with those after them, and then those with figures."""
        scores = Lookup(passages).scores(terms_asked(self.question) - _OF_THE_PICTURE)
        best = sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
        others = sorted(range(len(passages)), key=lambda at: not figures_in(passages[at].own))
        wanted = [*range(_OPENING_LINES), *(each for at in best for each in (at, at + 1)), *others]
        order = [at for at in dict.fromkeys(wanted) if at < len(passages)]
        totals = accumulate(estimate_tokens(passages[at].own) for at in order)
        return [passages[at] for at in sorted(at for at, total in zip(order, totals, strict=True) if total <= tokens)]

    def _with_text(self, message: Message) -> Message:
        texts = []
        for picture in message.pictures:
            passages = [each for each, (its, _) in self._lines.items() if its == picture]
            texts.append("\n".join(each.own for each in self._within(passages, _TOKENS_FOR_A_SMALL_MODEL)))
        numbered = [f"Picture {at}:\n{text}" if text else "" for at, text in enumerate(texts, 1)]
        return replace(message, picture_text="\n\n".join(filter(None, numbered if len(texts) > 1 else texts)))
