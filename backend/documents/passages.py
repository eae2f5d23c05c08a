"""Cuts a document's blocks into passages: the sentences, short lists and rows of tables that are searched."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, product

from backend.documents.blocks import Block, Heading, Items, Paragraph, Table, texts_of
from backend.documents.outline import DENIES, Section, in_sections, title_of
from backend.documents.questions import with_questions_as_headings
from backend.documents.read.account import words_of
from backend.documents.tables import CROSS, TICK, Rows, understood
from backend.text.clauses import split_sentences
from backend.text.speakable import is_punctuated
from backend.text.terms import terms_of

LONGEST_PASSAGE = 600
_MAX_LEAD, _MAX_COMPARED = 200, 12
_POINTS_FORWARD = re.compile(r"(?i)\b(?:following|follows|these|below)\b")
_DASHES = ("-", "–", "—")
_ANSWERS = ("yes", "no", *_DASHES)
_SAYS_NOTHING = "value values detail details description specification spec feature answer meaning".split()
_NUMBERED = re.compile(r"(?m)^[QA]?\d+[.):]")
NEEDS_A_SUBJECT = re.compile(r"(?:This|That|These|Those|They|Then|Otherwise|But|However|So|Its?)\b")
_NEEDS_ITS_QUESTION = re.compile(r"(?i)(yes|no|not|only|never|sure|absolutely|of course)\b")
# These make sense only on the page: a link's words, and the number of a page.
_FOR_THE_EYE = re.compile(
    r"(?i)(?:(?:read|learn|see|find out) more|click|tap)(?: about [\w ]{1,40})?"
    r"(?: here)?(?: (?:to|for) [\w ]{1,40})?\W*"
    r"|(?:see|try) (?:it )?(?:here|now)\W*|back to top\W*|page \d+(?: of \d+)?"
)


@dataclass(frozen=True)
class Passage:
    own: str  # its words
    lead: str  # what must be said before them: a heading, a question or the line that leads into a list
    document: str
    section: str = ""
    page: int | None = None
    run: int = 0  # the same for the sentences of one paragraph, list item or list of steps
    is_a_step: bool = False
    title: str = ""  # of its document
    name: str = ""  # of a table's row: its first cell
    kind: str = ""  # the header of that cell's column
    cells: tuple[tuple[str, str], ...] = ()  # the row's others, each with its column's header
    is_in_doubt: bool = False  # of a row: its table's header could not be told, so its cells have no labels
    warning: str = ""  # for the owner, of its page, sheet or slide

    @property
    def text(self) -> str:
        """What is said, if it is said alone. The lead's last heading is left out if the words already have it."""
        outer, colon, inner = self.lead.rpartition(": ")
        lead = outer + colon if f". {inner} " in f". {self.own}" else f"{self.lead} "
        return f"{lead}{self.own}".strip()

    @property
    def is_a_row(self) -> bool:
        return bool(self.cells)

    def with_cells(self, cells: Sequence[tuple[str, str]]) -> "Passage":
        """Returns it as a row that has these cells."""
        if self.is_in_doubt:
            return replace(self, own=" | ".join([self.name, *(value for _, value in cells)]), cells=tuple(cells))
        facts = ", ".join(
            f"{label}{':' * (value in _ANSWERS or label[-1:].isdigit())} {value}".strip(": ") for label, value in cells
        )
        return replace(self, own=_ended(f"{self.name}: {facts}".strip(": ")), cells=tuple(cells))

    def without_dashes(self) -> "Passage":
        """Returns a row without its dashed cells, which a model takes for "no" where they may mean "unknown"."""
        if not self.cells or self.is_in_doubt:
            return self
        return self.with_cells([each for each in self.cells if each[1] not in _DASHES])

    @property
    def heading(self) -> str:
        return self.section.rpartition(": ")[2] if self.section != self.title else ""

    @property
    def with_its_heading(self) -> str:
        return self.text if self.heading in self.text else _with_heading(self.heading, self.text)

    @property
    def key(self) -> str:
        """The text that is searched. It lacks the title, which would make every passage seem to match."""
        if self.section == self.title:
            return self.text.removeprefix(f"{self.title}: ")
        return _with_heading(self.section, self.text)


def cut_passages(blocks: Sequence[Block], document: str) -> list[Passage]:
    """Cuts blocks into passages.

    Each has its place in `warning`, which the caller replaces with that place's warning.
    """
    passages: list[Passage] = []
    parts = [part for each in with_questions_as_headings(blocks) for part in _parts(each)]
    placed, runs, lead = list(in_sections(parts)), count(), ""
    title = getattr(title_of(blocks), "text", "")
    for (block, section), (following, its_section) in zip(placed, [*placed[1:], (None, None)], strict=False):
        blank = Passage("", lead, document, section.name, block.page, title=title, warning=block.place)
        if isinstance(block, Rows):
            passages += _rows(block, section, replace(blank, run=next(runs)))
            lead = lead if isinstance(following, Rows) and DENIES.search(lead) else ""
            continue
        assert not isinstance(block, Table)
        block, next_lead = _without_lead(block, following if its_section == section else None)
        for its_lead, sentences in _runs(block, lead):
            run, are_steps = next(runs), isinstance(block, Items) and block.numbered
            for sentence in sentences:
                is_first = not (passages and passages[-1].section == section.name)
                heading = _heading_for(f"{its_lead} {sentence}".strip(), section, is_first, len(sentences))
                said_first = _with_heading(heading, its_lead, sentence)[: LONGEST_PASSAGE // 2]
                passages += [
                    replace(blank, own=part, lead=said_first, run=run, is_a_step=are_steps)
                    for part in textwrap.wrap(_ended(sentence), LONGEST_PASSAGE - len(said_first) - 1)
                ]
        is_only_a_lead = isinstance(block, Paragraph) and next_lead and not block.text.strip()
        lead = f"{lead} {next_lead}".strip()[-_MAX_LEAD:] if is_only_a_lead else next_lead
    return _lookalikes_with_their_headings(_rivals_with_their_headings(passages))


def unsaid(blocks: Sequence[Block], passages: Sequence[Passage]) -> Iterator[tuple[str, str]]:
    """Yields each text of these blocks that has a word which no passage has, with its place."""
    texts = {text for each in passages for text in (each.own, each.lead, each.section, each.title, each.kind)}
    said = {*words_of(" ".join([*texts, *_SAYS_NOTHING, "q a question"]))}
    for block in (each for each in blocks if not isinstance(each, Heading)):
        for text in texts_of(block):
            sentences = _sentences(_NUMBERED.sub("", text)) if {*words_of(text)} - said else []
            if any({*words_of(each)} - said for each in sentences if not each.endswith("?")):  # that states nothing
                yield block.place, text


def _parts(block: Block) -> Iterator[Block | Rows]:
    yield from understood(block) if isinstance(block, Table) else [block]


def with_titles(files: Sequence[Sequence[Passage]]) -> tuple[tuple[Passage, ...], ...]:
    """Leads passages with their document's title where documents share headings, as product sheets do."""
    sheets = Counter(name for name, _ in {(each.section, each.title) for file in files for each in file if each.title})
    return tuple(
        tuple(_led_by(each.title, each) if sheets[each.section] > 1 else each for each in file) for file in files
    )


def _without_lead(block: Paragraph | Items, following: Block | Rows | None) -> tuple[Paragraph | Items, str]:
    """Splits off a paragraph's last sentence, if that leads into the next block."""
    if not isinstance(block, Paragraph) or following is None:
        return block, ""
    before, _, line = block.text.rpartition("\n")
    *sentences, last = split_sentences(line) or [""]
    leads_a_list = not isinstance(following, Paragraph) and (
        _POINTS_FORWARD.search(last) or (not is_punctuated(last) and not re.search(r": \S", last))
    )
    is_bare_denial = DENIES.search(last) and not is_punctuated(last) and len(last.split()) <= 3
    if not 0 < len(last) <= _MAX_LEAD or not (last.endswith(":") or leads_a_list or is_bare_denial):
        return block, ""
    return replace(block, text=f"{before}\n{' '.join(sentences)}"), last if is_punctuated(last) else f"{last}:"


def _runs(block: Paragraph | Items, lead: str) -> Iterator[tuple[str, list[str]]]:
    """Yields the sentences that belong together, each time with their lead."""
    if isinstance(block, Items):
        items = [item for item in block.items if item]
        if all(len(item.split()) <= 4 and not re.search(r"[:.]", item) for item in items):
            yield lead, [", ".join(items)] * bool(items)
        elif block.numbered:
            yield lead, [sentence for item in items for sentence in _sentences(" ".join(item.split()))]
        else:
            yield from (run for item in items for run in _runs(Paragraph(item), lead))
        return
    lines = block.text.strip().split("\n")
    for at, line in enumerate(lines, 1):
        sentences = _sentences(line)
        is_a_lead = line.endswith(":") and at < len(lines) and sentences  # of a list with no bullets
        yield lead, sentences[:-1] if is_a_lead else sentences
        lead = sentences[-1] if is_a_lead else lead


def _sentences(text: str) -> list[str]:
    text = re.sub(r"(?<=\d)\s?\*\s?(?=\d)", "×", text)  # the page would take the stars of "2*3*4" for emphasis
    text = re.sub(r"(?:^| )- \d{1,3} -(?: |$)", " ", text)  # a page's number
    return [each for each in split_sentences(text) if re.search(r"\w", each) and not _FOR_THE_EYE.fullmatch(each)]


def _rows(table: Rows, section: Section, blank: Passage) -> Iterator[Passage]:
    """Yields each row as it stands, with its header."""
    labels = {label: "" if label.lower() in _SAYS_NOTHING else label for row in table.rows for label, _ in row.cells}
    kind = "" if table.kind.lower() in _SAYS_NOTHING else table.kind
    is_of_pairs = len(labels) == 1 and all(len(row.cells) < 2 for row in table.rows)
    is_about_its_heading = is_of_pairs and not (kind or any(labels.values()) or section.question)
    heading = "".join(section.headings[-1:]) if is_about_its_heading and blank.heading else ""
    lead = _with_heading(section.qualifier, _with_heading("" if heading in section.qualifier else heading, blank.lead))
    blank = replace(blank, lead=lead, kind=kind, is_in_doubt=table.is_in_doubt)
    for row in table.rows:
        name = (
            row.name if re.search(r"[^\W\d]{3}|[A-Z]", row.name) else f"{kind} {row.name}".strip()
        )  # "3" is 3 of what?
        named = replace(blank, name=f"{row.band}: {name}" if row.band else name)
        yield named.with_cells([(labels[label], _in_words(cell)) for label, cell in row.cells])


def _in_words(cell: str) -> str:
    """Spells out a cell's tick or cross. A dash stays, because it may mean "no" or "unknown"."""
    return "yes" if TICK.fullmatch(cell) else "no" if CROSS.fullmatch(cell) else cell.rstrip(".")


def _heading_for(text: str, section: Section, is_first: bool, sentences: int) -> str:
    """Returns the heading to say before a passage: its whole section for a fragment or a dependent first sentence."""
    if section.question:  # a bare "Yes" would seem to answer whatever the visitor asked
        is_bare = is_first and (_NEEDS_ITS_QUESTION.match(text) or (sentences == 1 and len(text.split()) < 6))
        return _with_heading(section.qualifier, section.question) if is_bare else section.qualifier
    if is_first and NEEDS_A_SUBJECT.match(text):
        return section.name
    is_a_fragment = not is_punctuated(text) and (":" not in text or re.search(r": (yes|no)$", text))
    return section.name if is_a_fragment else section.qualifier


def _rivals_with_their_headings(passages: list[Passage]) -> list[Passage]:
    """Adds headings where neighbouring sections speak of the same things, as those of two products or columns do."""
    sections = [list(each) for _, each in groupby(passages, lambda passage: passage.section)]
    terms = [
        [terms_of(re.sub(r"\d", "", each.own)) for each in section[:_MAX_COMPARED] if not each.is_a_row]
        for section in sections
    ]

    def are_rivals(first: int, second: int) -> bool:
        pairs = product(terms[first], terms[second])
        is_prose = all(sections[at][0].heading and not sections[at][0].section.endswith("?") for at in (first, second))
        is_short = max(len(sections[first]), len(sections[second])) <= _MAX_COMPARED
        return is_prose and is_short and any(len(a & b) >= max(2, 0.5 * len(a | b)) for a, b in pairs)

    rivals = {at for first in range(len(sections) - 1) if are_rivals(first, first + 1) for at in (first, first + 1)}
    return [
        _led_by(each.heading, each) if at in rivals and not each.is_a_row else each
        for at, section in enumerate(sections)
        for each in section
    ]


def _lookalikes_with_their_headings(passages: list[Passage]) -> list[Passage]:
    """Adds headings to passages of different sections that differ only in figures, such as "Includes 5 seats"."""
    shapes, sections = [re.sub(r"\d[\d.,]*", "0", passage.text) for passage in passages], defaultdict(set)
    texts = defaultdict(set)
    for shape, passage in zip(shapes, passages, strict=True):
        sections[shape].add(passage.section)
        texts[shape].add(passage.text)
    return [
        _led_by(passage.section, passage) if len(sections[shape]) > 1 and len(texts[shape]) > 1 else passage
        for shape, passage in zip(shapes, passages, strict=True)
    ]


def _led_by(heading: str, passage: Passage) -> Passage:
    return replace(passage, lead=_with_heading(heading, passage.lead, passage.own))


def _with_heading(heading: str, text: str, following: str = "") -> str:
    is_needless = not heading or re.search(rf"(?i)(?<!\w){re.escape(heading)}(?!\w)", f"{text} {following}")
    return text if is_needless else f"{heading}{'' if is_punctuated(heading) else ':'} {text}".strip()


def _ended(text: str) -> str:
    return text if is_punctuated(text) else f"{text}."


def worded(passages: Sequence[Passage]) -> str:
    """Joins passages as they are said. A lead that they share is said once."""
    parts, lead = [], ""
    for passage in passages:
        parts.append(passage.own if passage.lead in lead else passage.text)
        lead = passage.lead if passage.lead not in lead else lead
    return " ".join(parts)
