"""What is done with the text of a turn's pictures: read aloud, looked up, or given to a model and checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from backend.events import Marks, Verdict
from backend.gate.requests import ChatRequest, Message
from backend.media.pictures import Picture
from backend.media.reading import Phrase, Reading, text_of
from backend.showcase.pictures.excerpts import PictureText
from backend.showcase.pictures.figures import figures_in, known_figures, where_it_stands
from backend.showcase.pictures.questions import wanted_of_a_picture
from backend.showcase.plan import Plan
from backend.text.speakable import is_punctuated
from backend.text.tables import look_up
from backend.text.terms import terms_of

_CHARACTERS_OF_TEXT, _CHARACTERS_OF_A_DOCUMENT = 3, 100  # a lone letter is mostly a shape that looks like one
_MAX_COUNT = 20
_MAX_CELLS = 8


class ReadPictures:
    def __init__(
        self, readings: Mapping[Picture, Reading], newest: Sequence[Picture], question: str, has_classifier: bool
    ) -> None:
        self._readings, self._question = readings, question
        self._texts = {picture: PictureText(each) for picture, each in readings.items() if has_text(each)}
        self._newest = {picture: self._texts[picture] for picture in newest if picture in self._texts}
        self.text = "\n".join("\n".join(each.lines) for each in self._texts.values())
        self.wanted = wanted_of_a_picture(question) if has_classifier else "text"
        self._marks: list[Marks] = []

    @property
    def mention_the_question(self) -> bool:
        return bool(terms_of(self._question) & terms_of(self.text))

    def own_answer(self, sentences: Mapping[str, str]) -> Plan | None:
        """Returns the answer that needs no model: all of the text, a labelled figure, or cells of a table."""
        if self.wanted == "read" and self._newest:
            lines = [line for each in self._newest.values() for line in each.reading.lines]
            return Plan(f"{sentences['it_says']} “{_for_the_ear([text_of(line) for line in lines])}”", Verdict("booth"))
        if self.wanted == "read":
            return Plan(sentences["no_text"], Verdict("booth", declined=True))
        for picture, text in self._newest.items():
            if len(self._texts) == 1 and (line := text.only_line_for(self._question)):
                self._marks = _marks(picture, line)
                return Plan(f"{line[0].text.rstrip(' :.')}: {line[1].text}.", Verdict("booth"))
            for table in text.tables:
                found = look_up(self._question, table.grid)
                # "Which car…?" may call the things what the table does not. What was paid is not a unit's price.
                is_known = len(found.unexplained) <= bool(found.direction) and "pay" not in terms_of(self._question)
                is_plain = is_known and found.attributes and (found.things or found.direction)
                if is_plain and 0 < len(found.places) <= _MAX_CELLS:
                    self._marks = _marks(picture, [each for place in found.places for each in table.phrases(*place)])
                    return Plan(" ".join(found.answer(sentences)), Verdict("booth"))
        return None

    def for_the_model(self, request: ChatRequest) -> ChatRequest:
        """Adds the text to the messages. One tile is then enough, except for a chart, whose text only misleads."""
        *earlier, last = map(self._with_text, request.messages)
        relevant = [each.for_question(self._question) for each in self._newest.values() if not each.is_a_chart]
        last = replace(last, picture_text="\n".join(filter(None, [last.picture_text, *relevant])))
        messages = (*earlier, last)
        if request.text_will_do:
            messages = tuple(replace(each, pictures=(), picture_offsets=()) for each in messages)
        charts = [picture for picture, text in self._texts.items() if text.is_a_chart]
        glanced_at = (page for each in self._readings if each not in charts for page in (each.jpeg, *each.more_pages))
        return replace(request, messages=messages, glanced_at=frozenset(glanced_at))

    @property
    def checks_figures(self) -> bool:
        if self.wanted == "other":
            return False
        return self.wanted != "scene" or len(self.text) > _CHARACTERS_OF_A_DOCUMENT

    def has_its_figures(self, answer: str) -> bool:
        """Whether the text has every figure of the answer, but for a count of things that are seen."""
        unknown = figures_in(answer) - known_figures(self.text, answer)
        counts = {(Decimal(count),) for count in range(_MAX_COUNT + 1)} if self.wanted == "scene" else set()
        return all(figure in counts for figure in unknown)

    def has_its_names(self, answer: str) -> bool:
        """Whether an answer to "Who is this?" takes its names from the text, as from a badge or a card."""
        names = terms_of(" ".join(re.findall(r"\b[A-Z][\w'’-]+", answer)))
        return bool(names) and names <= terms_of(self.text) | {"he", "she", "her", "his"}

    def marks(self, answer: str) -> list[Marks]:
        if self._marks or self.wanted not in ("text", "face"):
            return self._marks
        found = {
            picture: where_it_stands(answer, self._question, each.reading) for picture, each in self._texts.items()
        }
        return [each for picture, phrases in found.items() for each in _marks(picture, phrases)][-1:]

    def _with_text(self, message: Message) -> Message:
        texts = [self._texts[each].always if each in self._texts else "" for each in message.pictures]
        numbered = [f"Picture {at}:\n{text}" if text else "" for at, text in enumerate(texts, 1)]
        return replace(message, picture_text="\n\n".join(filter(None, numbered if len(texts) > 1 else texts)))


def has_text(reading: Reading) -> bool:
    return any(sum(map(str.isalnum, each.text)) >= _CHARACTERS_OF_TEXT for line in reading.lines for each in line)


def _marks(picture: Picture, phrases: Sequence[Phrase]) -> list[Marks]:
    boxes = tuple(dict.fromkeys(each.corners for each in phrases if each.corners))
    return [Marks(picture, boxes)] if boxes else []


def _for_the_ear(lines: list[str]) -> str:
    """Joins lines that were only wrapped, and ends the others with a stop, at which a voice pauses."""
    said = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        goes_on = following[:1].islower() and len(line.split()) > 3
        if goes_on and re.search(r"\w-$", line):
            said.append(line[:-1])
        else:
            said.append(f"{line} " if goes_on or is_punctuated(line) else f"{line}.\n" if following else line)
    return "".join(said).strip()
