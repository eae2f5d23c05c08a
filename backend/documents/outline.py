"""Which headings a block stands under, and which of them must be said for a passage to keep its meaning."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backend.documents.blocks import Block, Heading, Items, Paragraph, Table
from backend.documents.tables import Rows

DENIES = re.compile(
    r"(?i)\b(?:no|not|never|cannot|avoid|without|except\w*|exclu\w+|forbidden|prohibited|banned|myths?|only|planned"
    r"|un(?:supported|suitable|available|safe)|incompatible|discontinued|coming)\b|n['’]ts?\b"
)
_NUMBERING = re.compile(r"^(?:\d{1,2}[.)]|\d{1,2}(?:\.\d{1,2})+\.?(?= [A-Z][a-z]))\s+")
_HAS_A_FIGURE = re.compile(r"[$€£¥%]|: .*\d")
_IS_A_SENTENCE = re.compile(r"(?:\S+ ){3,}\S+[.!]")


@dataclass(frozen=True)
class Section:
    headings: tuple[str, ...] = ()  # outermost first, without the document's title above others
    qualifier: str = ""  # the headings that must be said with each of its passages

    @property
    def name(self) -> str:
        return ": ".join(self.headings)

    @property
    def question(self) -> str:
        return self.headings[-1] if self.headings and self.headings[-1].endswith("?") else ""


def title_of(blocks: Sequence[Block | Rows]) -> Heading | None:
    headings = [block for block in blocks if isinstance(block, Heading) and block.text]
    is_above_all = headings and all(other.level > headings[0].level for other in headings[1:])
    return headings[0] if is_above_all and not headings[0].text.endswith("?") else None


def in_sections(blocks: Sequence[Block | Rows]) -> Iterator[tuple[Paragraph | Items | Table | Rows, Section]]:
    """Yield each non-heading block with its section. A heading that states something becomes a paragraph."""
    title, above = title_of(blocks), list[Heading]()
    counts = Counter(block.text for block in blocks if isinstance(block, Heading))

    def section() -> Section:
        headings = [each for each in above if each is not title or len(above) == 1 or DENIES.search(each.text)]
        names = tuple(_NUMBERING.sub("", each.text).rstrip(":") for each in headings)
        is_one_of_many = headings and counts[headings[-1].text] > 1  # the "Price" of each model
        needed = (
            name
            for name, heading in zip(names, headings, strict=True)
            if not name.endswith("?")
            and (
                is_one_of_many
                or heading.is_a_column
                or DENIES.search(name)
                or (heading is not title and re.search(r"\d", name))
            )
        )
        return Section(names, ": ".join(needed))

    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if not isinstance(block, Heading):
            yield block, section()
            continue
        text = _NUMBERING.sub("", block.text)
        if _IS_A_SENTENCE.fullmatch(text):
            yield Paragraph(text, page=block.page, place=block.place), section()
            continue
        above = [each for each in above if each.level < block.level]
        if text and not text.endswith("?") and _states_something(text, block.level, following):
            yield Paragraph(text, page=block.page, place=block.place), section()
        if text:
            above.append(block)


def _states_something(heading: str, level: int, following: Block | Rows | None) -> bool:
    if _HAS_A_FIGURE.search(heading) or following is None or (heading.isupper() and len(heading.split()) > 3):
        return True
    if not isinstance(following, Heading) or following.text.endswith("?"):
        return False
    is_a_name = len(heading.split()) < 4 or heading.istitle()
    return following.level <= level or not is_a_name
