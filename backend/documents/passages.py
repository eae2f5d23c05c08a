"""Cuts a document's blocks into passages: the sentences, rows, steps and FAQ pairs that can stand as an answer."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backend.documents.blocks import Block, Heading, Items, Paragraph, Table
from backend.media.clauses import split_sentences
from backend.media.speakable import is_punctuated

LONGEST_PASSAGE = 600
_LONGEST_FAQ_ANSWER = 300
_QUESTION = re.compile(r"(?:(?:Q\d*|Question)[:.]\s*)?([^\n.?]{3,200}\?)\s*(.*)", re.DOTALL)
_ANSWER_MARK = re.compile(r"^(?:A\d*|Answer)[:.]\s+")
_REFERS_BACK = re.compile(r"(?:This|That|These|Those|They|Then|Otherwise|But|However|So)\b")
_GOES_ON = re.compile(rf"{_REFERS_BACK.pattern}|Its?\b")
_SAYS_NOTHING = frozenset(("", "value", "values", "detail", "details", "description", "specification", "answer"))
_TICKS = str.maketrans(dict.fromkeys("✓✔✅☑", "yes") | dict.fromkeys("✗✘❌✕", "no"))


@dataclass(frozen=True)
class Passage:
    text: str  # what is said
    key: str  # what is searched
    document: str
    section: str = ""
    page: int | None = None
    table: int | None = None  # the same for the rows of one table

    @property
    def key_alone(self) -> str:
        """Without the heading, which can outweigh a short sentence."""
        return self.key.removeprefix(_under(self.section, "")) or self.key


def cut_passages(blocks: Sequence[Block], document: str) -> list[Passage]:
    passages: list[Passage] = []
    section = question = ""
    for number, block in enumerate(blocks):
        following = blocks[number + 1] if number + 1 < len(blocks) else None
        if isinstance(block, Heading | Paragraph) and (asked := _QUESTION.fullmatch(block.text)) and not asked[2]:
            question = asked[1]
            continue
        if isinstance(block, Heading):
            section, question = block.text, ""
            continue
        if isinstance(block, Table):
            found = _rows(block, question or section)
        elif isinstance(block, Items):
            before = blocks[number - 1] if number else None
            lead = split_sentences(before.text)[-1] if isinstance(before, Paragraph) and _leads_in(before) else ""
            found = _items(block, lead or question, section)
        else:
            found = _paragraph(block.text, question, section)
        table = number if isinstance(block, Table) else None
        for text, key in found:
            if not (text.endswith(":") and isinstance(following, Items | Table)) and re.search(r"\w", text):
                for part in textwrap.wrap(_ended(text), LONGEST_PASSAGE):
                    searched = key if len(text) < LONGEST_PASSAGE else part
                    passages.append(Passage(part, searched, document, section, block.page, table))
        question = ""
    return passages


def _leads_in(paragraph: Paragraph) -> bool:
    return paragraph.text.endswith(":")


def _paragraph(text: str, question: str, section: str) -> Iterator[tuple[str, str]]:
    sentences: list[str] = []
    for line in text.split("\n"):
        if asked := _QUESTION.fullmatch(line):
            yield from _sentences(sentences, question, section)
            question, line, sentences = asked[1], asked[2], []
        sentences += split_sentences(_ANSWER_MARK.sub("", line))
    yield from _sentences(sentences, question, section)


def _sentences(sentences: list[str], question: str, section: str) -> Iterator[tuple[str, str]]:
    """Each is searched by itself, and said with the neighbour that it cannot do without."""
    if question and sentences:
        count = max(1, sum(len(" ".join(sentences[: n + 1])) <= _LONGEST_FAQ_ANSWER for n in range(len(sentences))))
        answer = " ".join(map(_ended, sentences[:count]))
        # A bare "Yes" would seem to answer whatever the visitor asked.
        needs_question = re.match(r"(?i)(yes|no|not|only|never|sure|absolutely|of course)\b", answer)
        said = f"{question} {answer}" if needs_question or len(answer.split()) < 8 else answer
        yield said, f"{question} {answer}"
        if count > 1:
            yield from ((said, sentence) for sentence in sentences[:count] if len(sentence.split()) > 3)
        sentences, section = sentences[count:], question
    for at, sentence in enumerate(sentences):
        start = at - 1 if at and _REFERS_BACK.match(sentence) else at
        end = at + 2 if at + 1 < len(sentences) and _GOES_ON.match(sentences[at + 1]) else at + 1
        said = " ".join(map(_ended, sentences[start:end])) if end - start > 1 else sentence
        yield said, _under(section, sentence)


def _items(block: Items, lead: str, section: str) -> Iterator[tuple[str, str]]:
    items = [item for item in block.items if item]
    are_words = all(len(item.split()) <= 4 and not re.search(r"[:.]", item) for item in items)
    if (block.numbered or are_words) and not any("?" in item for item in items):
        whole = ", ".join(items) if are_words else " ".join(_ended(" ".join(item.split())) for item in items)
        if len(whole := f"{lead or (section and section + ':')} {whole}".strip()) < LONGEST_PASSAGE:
            yield whole, whole
            yield from ((whole, _under(lead or section, item)) for item in items if not are_words)
            return
    for item in items:
        for text, key in _paragraph(item, "", lead or section):
            yield f"{lead} {text}".strip(), key  # "Never:" changes what its items mean


def _rows(table: Table, section: str) -> Iterator[tuple[str, str]]:
    header = table.rows[0] if table.has_header else [""] * len(table.rows[0])
    labels = ["" if name.lower() in _SAYS_NOTHING else name for name in header[1:]]
    subject = ""
    for first, *cells in table.rows[table.has_header :]:
        subject = first or subject  # a merged cell
        if subject.endswith("?"):
            yield from _paragraph(" ".join(cells), subject, section)
            continue
        pairs = [
            (label, cell.translate(_TICKS).rstrip(".")) for label, cell in zip(labels, cells, strict=False) if cell
        ]
        if pairs:
            text = f"{subject.rstrip(':')}: " + ", ".join(f"{label} {cell}".strip() for label, cell in pairs)
            # "Weight: 92 kg" does not say of what.
            yield text if any(labels) else _under(section, text), _under(section, text)


def _under(section: str, text: str) -> str:
    return f"{_ended(section)} {text}" if section else text


def _ended(text: str) -> str:
    return text if is_punctuated(text) else f"{text}."
