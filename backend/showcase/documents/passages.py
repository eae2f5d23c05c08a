"""Cuts a document's blocks into passages: the sentences, rows, steps and FAQ pairs that can stand as an answer."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from backend.showcase.documents.blocks import Block, Items, Paragraph, Table
from backend.showcase.documents.outline import DENIES, Section, in_sections, title_of
from backend.text.clauses import split_sentences
from backend.text.speakable import is_punctuated

LONGEST_PASSAGE = 600
_MAX_FAQ_ANSWER, _MAX_QUESTION, _MAX_LEAD = 300, 200, 200
_QUESTION_MARK = re.compile(r"^(?:Q\d*|Question(?: \d+)?|\d{1,2})[:.)]\s+")
_ANSWER_MARK = re.compile(r"^(?:A\d*|Answer)[:.]\s+")
_POINTS_FORWARD = re.compile(r"(?i)\b(?:following|follows|these|below)\b")
_REFERS_BACK = re.compile(r"(?:This|That|These|Those|They|Then|Otherwise|But|However|So)\b")
_GOES_ON = re.compile(rf"{_REFERS_BACK.pattern}|Its?\b")
_GENERIC_HEADERS = frozenset(("", "value", "values", "detail", "details", "description", "specification", "answer"))
_TICKS = str.maketrans(dict.fromkeys("✓✔✅☑", "yes") | dict.fromkeys("✗✘❌✕", "no"))

Found = Iterator[tuple[str, str]]  # what is said, and what is searched


@dataclass(frozen=True)
class Passage:
    text: str  # what is said
    key: str  # what is searched
    document: str
    section: str = ""
    page: int | None = None
    table: int | None = None  # the same for the rows of one table
    title: str = ""  # of its document

    @property
    def quoted(self) -> str:
        """Its text with times signs for the stars of "2*3*4", which Markdown would take for emphasis."""
        return re.sub(r"(?<=\d)\s?\*\s?(?=\d)", "×", self.text)

    @property
    def key_alone(self) -> str:
        """The search key without its heading, which can outweigh a short sentence."""
        return self.key.removeprefix(_under(self.section, "")) or self.key


def cut_passages(blocks: Sequence[Block], document: str) -> list[Passage]:
    passages: list[Passage] = []
    placed, title = list(in_sections(blocks)), getattr(title_of(blocks), "text", "")
    question = lead = ""
    for number, (block, section) in enumerate(placed):
        following, its_section = placed[number + 1] if number + 1 < len(placed) else (None, None)
        if its_section != section:
            following = None
        block, next_question, next_lead = _without_opener(block, following)
        if isinstance(block, Table):
            found = _rows(block, lead, question or section.name)
        elif isinstance(block, Items):
            found = _items(block, lead or question, section.name)
        else:
            found = _paragraph(block.text, question, lead, section.name)
        table, is_empty = number if isinstance(block, Table) else None, True
        for text, key in found:
            is_first = table is None and "?" not in key and not (passages and passages[-1].section == section.name)
            if re.search(r"\w", text):
                is_empty, whole = False, _with_heading(_heading_for(text, section, is_first), _ended(text))
                for part in textwrap.wrap(whole, LONGEST_PASSAGE):
                    searched = key if len(whole) < LONGEST_PASSAGE else part
                    passages.append(Passage(part, searched, document, section.name, block.page, table, title))
        question, lead = next_question or (question if is_empty and following else ""), next_lead
    return _lookalikes_with_their_headings(passages)


def with_titles(files: Sequence[Sequence[Passage]]) -> tuple[tuple[Passage, ...], ...]:
    """Prefix passages with their document's title where documents share headings, as product sheets do."""
    sheets = Counter(name for name, _ in {(each.section, each.title) for file in files for each in file if each.title})

    def titled(passage: Passage) -> Passage:
        if sheets[passage.section] < 2:
            return passage
        text, key = (_with_heading(passage.title, each) for each in (passage.text, passage.key))
        return replace(passage, text=text, key=key)

    return tuple(tuple(map(titled, file)) for file in files)


def _without_opener(block: Block, following: Block | None) -> tuple[Block, str, str]:
    """Split a trailing question or lead-in off a block, for the next block. Return (block, question, lead)."""
    if isinstance(block, Table) or following is None:
        return block, "", ""
    if isinstance(block, Items):
        question, answer = _split_question(block.items[-1])
        return (replace(block, items=block.items[:-1]), question, "") if question and not answer else (block, "", "")
    before, _, line = block.text.rpartition("\n")
    question, answer = _split_question(line)
    if question and not answer:
        return replace(block, text=before), question, ""
    *sentences, last = split_sentences(line) or [""]
    leads_a_list = not isinstance(following, Paragraph) and (
        _POINTS_FORWARD.search(last) or (not is_punctuated(last) and not re.search(r": \S", last))
    )
    is_bare_denial = DENIES.search(last) and not is_punctuated(last) and len(last.split()) <= 3
    if len(last) > _MAX_LEAD or question or not (last.endswith(":") or leads_a_list or is_bare_denial):
        return block, "", ""
    return replace(block, text=f"{before}\n{' '.join(sentences)}"), "", last if is_punctuated(last) else f"{last}:"


def _split_question(line: str) -> tuple[str, str]:
    """Split a line into its opening question, or "", and the rest."""
    bare = _QUESTION_MARK.sub("", line)
    if bare.endswith("?") and len(bare) <= _MAX_QUESTION:
        return bare, ""
    first, *rest = split_sentences(bare) or [""]
    return (first, " ".join(rest)) if first.endswith("?") and len(first) <= _MAX_QUESTION else ("", line)


def _paragraph(text: str, question: str, lead: str, section: str) -> Found:
    sentences: list[str] = []
    lines = text.strip().split("\n")
    for at, line in enumerate(lines, 1):
        asked, line = _split_question(line)
        if asked:
            yield from _sentences(sentences, question, lead, section)
            question, lead, sentences = asked, "", []
        sentences += split_sentences(_ANSWER_MARK.sub("", line))
        if line.endswith(":") and at < len(lines) and sentences and not question:  # a list with no bullets
            yield from _sentences(sentences[:-1], question, lead, section)
            lead, sentences = sentences[-1], []
    yield from _sentences(sentences, question, lead, section)


def _sentences(sentences: list[str], question: str, lead: str, section: str) -> Found:
    """Yield a passage for each sentence. It is searched alone, but said with any neighbour that it depends on."""
    if question and sentences:
        lengths = (len(" ".join(sentences[: n + 1])) for n in range(min(len(sentences), _MAX_FAQ_ANSWER)))
        count = max(1, sum(length <= _MAX_FAQ_ANSWER for length in lengths))
        answer = " ".join(filter(None, [lead, *map(_ended, sentences[:count])]))
        # A bare "Yes" would seem to answer whatever the visitor asked.
        needs_question = re.match(r"(?i)(yes|no|not|only|never|sure|absolutely|of course)\b", answer)
        said = f"{question} {answer}" if needs_question or len(answer.split()) < 10 else answer
        yield said, f"{question} {answer}"
        if count > 1:
            yield from ((said, sentence) for sentence in sentences[:count] if len(sentence.split()) > 3)
        sentences, section = sentences[count:], question
    for at, sentence in enumerate(sentences):
        start = at - 1 if at and _REFERS_BACK.match(sentence) else at
        end = at + 2 if at + 1 < len(sentences) and _GOES_ON.match(sentences[at + 1]) else at + 1
        said = " ".join(map(_ended, sentences[start:end])) if end - start > 1 else sentence
        yield f"{lead} {said}".strip(), _under(section, f"{lead} {sentence}".strip())  # "Never:" changes its meaning


def _items(block: Items, lead: str, section: str) -> Found:
    items = [item for item in block.items if item]
    are_words = all(len(item.split()) <= 4 and not re.search(r"[:.]", item) for item in items)
    if items and (block.numbered or are_words) and not any("?" in item for item in items):
        whole = ", ".join(items) if are_words else " ".join(_ended(" ".join(item.split())) for item in items)
        if len(whole := f"{lead or (section and section + ':')} {whole}".strip()) < LONGEST_PASSAGE:
            yield whole, _under(section, whole) if lead else whole
            yield from ((whole, _under(lead or section, item)) for item in items if not are_words)
            return
    question = ""
    for item in items:
        yield from _paragraph(item, question, lead, section)
        asked, answer = _split_question(item)
        question = "" if answer else asked  # which the next item answers


def _rows(table: Table, lead: str, section: str) -> Found:
    header = table.rows[0] if table.has_header else [""] * len(table.rows[0])
    kind, *labels = ["" if name.lower() in _GENERIC_HEADERS else name for name in header]
    rows = [row for row in table.rows[table.has_header :] if any(row)]
    if not rows or not labels:
        items = tuple(row[0] for row in rows) or tuple(header)
        yield from _items(Items(items, False), f"{lead} {kind + ':' if kind and rows else ''}".strip(), section)
        return
    subject = group = ""
    for (first, *cells), following in zip(rows, [*rows[1:], ()], strict=True):
        if not any(cells) and any(following[1:]):  # a row that heads those below it
            group = f"{first.rstrip(':')}:"
            continue
        subject = first or subject  # a merged cell
        if subject.endswith("?"):
            yield from _paragraph(" ".join(cells), subject, "", section)
            continue
        needs_kind = DENIES.search(kind) or not re.search(r"[^\W\d]{3}|[A-Z]", subject)  # a bare "3" is 3 of what?
        name = " ".join(filter(None, [lead, group, kind if needs_kind else "", subject.rstrip(":")]))
        pairs = [(label, cell.translate(_TICKS).rstrip(".")) for label, cell in zip(labels, cells, strict=False)]
        values = ", ".join(f"{label} {cell}".strip() for label, cell in pairs if cell)
        text = f"{name}: {values}" if values else name
        # "Weight: 92 kg" does not say of what.
        yield text if any(labels) else _under(section, text), _under(section, text)


def _heading_for(text: str, section: Section, is_first: bool) -> str:
    """Return the heading to say before a passage: its whole section for a fragment or a dependent first sentence."""
    words = re.findall(r"\w{4,}", section.headings[-1].lower()) if section.headings else []
    adds_to_it = sum(word not in text.lower() for word in words) >= 3
    if is_first and (adds_to_it or _GOES_ON.match(text)):
        return section.name
    return section.name if not is_punctuated(text) and ":" not in text else section.qualifier


def _lookalikes_with_their_headings(passages: list[Passage]) -> list[Passage]:
    """Add headings to passages of different sections that differ only in figures, such as "Includes 5 seats"."""
    shapes, sections = [re.sub(r"\d[\d.,]*", "0", passage.text) for passage in passages], defaultdict(set)
    for shape, passage in zip(shapes, passages, strict=True):
        sections[shape].add(passage.section)
    return [
        replace(passage, text=_with_heading(passage.section, passage.text)) if len(sections[shape]) > 1 else passage
        for shape, passage in zip(shapes, passages, strict=True)
    ]


def _with_heading(heading: str, text: str) -> str:
    is_needless = not heading or re.search(rf"(?i)(?<!\w){re.escape(heading)}(?!\w)", text)
    return text if is_needless else f"{heading}{'' if is_punctuated(heading) else ':'} {text}"


def _under(section: str, text: str) -> str:
    return f"{_ended(section)} {text}" if section else text


def _ended(text: str) -> str:
    return text if is_punctuated(text) else f"{text}."
