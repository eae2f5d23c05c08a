"""Reads a Word file. Comments, deleted text, the table of contents, and running heads and feet are left out."""

import re
from collections.abc import Iterator
from pathlib import Path

from backend.documents.blocks import Block, Heading, Paragraph, placed
from backend.documents.lines import RAISED, Line, blocks_of
from backend.documents.read.cells import Cell, table_of
from backend.documents.read.drawings import Drawings, equation
from backend.documents.read.html import footnote_mark
from backend.documents.read.package import Element, Part, is_on, plain_text
from backend.documents.read.scans import Scans
from backend.documents.read.symbol_fonts import as_drawn
from backend.documents.read.word_styles import Styles, is_set, value_of

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = (
    "//moveFrom | //del[r] | //tr[trPr/del or trPr/hidden] | //sdt[sdtPr/showingPlcHdr] | //rt"
    " | //p[starts-with(pPr/pStyle/@val, 'TOC')]"
)
_WORDS_OF_A_PLACE = 6
_NOTE_END = "\0"  # parts two marks that stand together


def word_blocks(file: Path, scans: Scans) -> list[Block]:
    return _Reader(Part.main_of(file), scans).read()


class _Reader:
    def __init__(self, document: Part, scans: Scans) -> None:
        self._document, self._scans, self._account, self._styles = document, scans, scans.account, Styles(document)
        self._place, self._part = "the start", document
        self._notes = {
            (kind, note.get("id")): (part, note)
            for kind in ("footnote", "endnote")
            for part in document.of_kind(f"{kind}s")
            for note in part.xml
        }
        self._cited: list[tuple[Part, Element]] = []
        numbering = document.xml_of("numbering")
        abstract = {each.get("abstractNumId"): each for each in numbering.iterchildren("abstractNum")}
        self._numbered = {
            (each.get("numId"), level.get("ilvl"))
            for each in numbering.iterchildren("num")
            for level in abstract.get(value_of(each, "abstractNumId"), each).iterchildren("lvl")
            if value_of(level, "numFmt") not in ("bullet", "none")
        }

    def read(self) -> list[Block]:
        root, place = self._document.xml, self._place
        for unseen in root.xpath(_UNSEEN):
            unseen.clear()
        for child in root.find("body"):
            place = self._place_of(child) or place
            self._account.expect(place, plain_text(child))
        for part in list(self._document.with_its_content())[1:]:
            self._account.expect("a chart, a diagram or a note", plain_text(part.xml))
        blocks = list(self._blocks(root.find("body")))
        for at, (part, note) in enumerate(self._cited):
            self._part = part
            text = " ".join(" ".join(self._line(each, []).text for each in note.iter("p")).split())
            blocks.append(Paragraph(f"{footnote_mark(at)} {text}"))
        return blocks

    def _blocks(self, parent: Element) -> Iterator[Block]:
        lines: list[Line] = []
        for child in _children(parent, "p", "tbl", "altChunk"):
            beside: list[Block] = []
            if child.tag == "altChunk":
                self._account.leave_out("a part is in another format; open the file in Word and save it", self._place)
            elif child.tag == "tbl":
                beside = self._table(child)
            elif level := self._level_of(child):
                yield from placed(blocks_of(lines), self._place)
                lines, self._place = [], self._place_of(child) or self._place
                text = " ".join(self._line(child, beside).text.split())
                beside[:0] = [Heading(text, level)] if text else []
            else:
                lines.append(self._line(child, beside))
            if beside:
                yield from placed([*blocks_of(lines), *beside], self._place)
                lines = []
        yield from placed(blocks_of(lines), self._place)

    def _level_of(self, paragraph: Element) -> int:
        """Returns a heading's level, or 0."""
        name = self._styles.name_of(paragraph) or value_of(paragraph, "pPr/pStyle").lower()
        if numbered := re.fullmatch(r"heading ?([1-7])", name):
            return 1 + int(numbered[1])
        outline = self._styles.of_paragraph(paragraph).get("outlineLvl")
        return (
            1
            if name == "title"
            else 2 + int(outline.get("val"))
            if outline is not None and outline.get("val") < "6"
            else 0
        )

    def _place_of(self, element: Element) -> str:
        if element.tag != "p" or not self._level_of(element):
            return ""
        words = " ".join(plain_text(element)).split()[:_WORDS_OF_A_PLACE]
        return f"under “{' '.join(words)}”" if words else ""

    def _line(self, paragraph: Element, beside: list[Block]) -> Line:
        """Its pictures, charts and text boxes are added to `beside`."""
        texts, is_bold = [], True
        for run in _children(paragraph, "r", "oMath"):
            first = run if run.tag == "r" else next(run.iter("r"), run)
            style = self._styles.of_run(first, paragraph)
            if is_set(style, "vanish"):
                self._account.excuse(" ".join(plain_text(run)))
                continue
            font = style["rFonts"].get("ascii") if "rFonts" in style else None
            text = equation(run) if run.tag == "oMath" else "".join(self._text(each, font, beside) for each in run)
            text = self._account.shown(text, not text.strip() or self._styles.is_visible(style, paragraph), self._place)
            is_raised = "vertAlign" in style and style["vertAlign"].get("val") == "superscript"
            is_raised |= (
                "position" in style
                and style["position"].get("val", "").isdigit()
                and int(style["position"].get("val")) > 3
            )
            texts.append(text.translate(RAISED) if is_raised else text)
            is_bold &= is_set(style, "b") or not text.strip()
        listed = self._styles.of_paragraph(paragraph).get("numPr")
        text = "".join(texts).replace("\xa0", " ")
        text = re.sub(f"{_NOTE_END}(?=¹)", ",", text).replace(_NOTE_END, "")
        if listed is None or value_of(listed, "numId") in ("", "0"):
            return Line(text, is_bold=is_bold)
        depth = value_of(listed, "ilvl") or "0"
        return Line(text, int(depth), (value_of(listed, "numId"), depth) in self._numbered, is_bold)

    def _text(self, element: Element, font: str | None, beside: list[Block]) -> str:
        match element.tag:
            case "t":
                return as_drawn(element.text or "", font, self._account)
            case "sym":
                return as_drawn(chr(int(element.get("char"), 16)), element.get("font"), self._account)
            case "footnoteReference" | "endnoteReference":
                if note := self._notes.pop((element.tag.removesuffix("Reference"), element.get("id")), None):
                    self._cited.append(note)
                    return footnote_mark(len(self._cited) - 1) + _NOTE_END
            case "ruby":  # a word with its reading above it
                return "".join(plain_text(element))
            case "fldChar":
                return _form_field(element)
            case "drawing" | "pict" | "object":
                if element.xpath("*/docPr[@hidden='1' or @hidden='true']"):
                    self._account.excuse(" ".join(plain_text(element)))
                    return ""
                for box in _children(element, "txbxContent"):
                    beside += self._blocks(box)
                    box.clear()
                beside += Drawings(self._part, self._document.theme, self._scans, self._place).graphic(element)
        return _SIGNS.get(element.tag, "")

    def _table(self, table: Element) -> list[Block]:
        rows, marked = [], [0] if self._styles.marks_first_row(table) else []
        for at, row in enumerate(_children(table, "tr")):
            late = int(value_of(row, "trPr/gridBefore") or 0)
            rows.append([*[Cell([])] * late, *map(self._cell, _children(row, "tc"))])
            marked += [at] if row.find("trPr/tblHeader") is not None else []
        return table_of(rows, marked)

    def _cell(self, cell: Element) -> Cell:
        blocks: list[Block] = []
        is_bold = True
        for child in _children(cell, "p", "tbl"):
            if child.tag == "tbl":
                blocks += self._table(child)
            elif (line := self._line(child, blocks)).text.strip():
                blocks.append(Paragraph(line.text.strip().replace("\t", " ")))
                is_bold &= line.is_bold
        goes_on = cell.find("tcPr/vMerge") is not None and value_of(cell, "tcPr/vMerge") != "restart"
        return Cell(blocks, is_bold, int(value_of(cell, "tcPr/gridSpan") or 1), 0 if goes_on else 1)


def _children(parent: Element, *tags: str) -> Iterator[Element]:
    """Yields the nearest descendants with these tags, through any wrapper: a link, a field or a tracked change."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif not child.tag.endswith("Pr"):
            yield from _children(child, *tags)


def _form_field(field: Element) -> str:
    if (box := field.find("ffData/checkBox")) is not None:
        state = next(iter(box.xpath("checked") or box.xpath("default")), None)
        return "☒ " if state is not None and is_on(state.get("val", "1")) else "☐ "
    entries = field.xpath("ffData/ddList/listEntry/@val")
    return str(entries[int(value_of(field, "ffData/ddList/result") or 0)]) if entries else ""
