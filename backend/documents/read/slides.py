"""Reads a PowerPoint deck. Speaker notes, comments and hidden slides are left out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from backend.documents.blocks import Block, Heading, Paragraph, Table, placed
from backend.documents.lines import blocks_of
from backend.documents.read.cells import Cell, table_of
from backend.documents.read.colours import Colour
from backend.documents.read.drawings import Drawings, colour_in
from backend.documents.read.package import Element, Part, is_on, plain_text
from backend.documents.read.scans import Scans
from backend.documents.read.slide_shapes import Box, Shape, Slide

_WORDS_OF_A_TITLE = 10
_ACROSS, _DOWN = 0, 1


class _Read(NamedTuple):
    box: Box
    blocks: list[Block]
    text: str  # of a text box, on one line
    is_a_title: bool


def slide_blocks(file: Path, scans: Scans) -> Iterator[Block]:
    deck = Part.main_of(file)
    size, parts = deck.xml.find("sldSz"), [deck.related[each] for each in deck.xml.xpath("sldIdLst/sldId/@rid")]
    for page, part in enumerate(parts, 1):
        if not is_on(part.xml.get("show", "1")):
            continue
        slide, place = Slide(part, (float(size.get("cx")), float(size.get("cy")))), f"slide {page}"
        scans.account.expect(place, (text for each in part.with_its_content() for text in plain_text(each.xml)))
        drawings = Drawings(part, slide.theme, scans, place)
        read = [each for shape in slide.shapes() if (each := _read(shape, drawings)).blocks]
        texts = sorted((each for each in read if each.text), key=lambda each: (not each.is_a_title, each.box[_DOWN]))
        heading = Heading("", 2)  # the slide before is over
        if texts and (texts[0].is_a_title or len(texts[0].text.split()) <= _WORDS_OF_A_TITLE):
            read.remove(texts[0])
            heading = Heading(texts[0].text, 1 if page == 1 and len(read) < 2 < len(parts) else 2)
        yield from placed([heading, *_in_reading_order(read)], place, page)


def _read(shape: Shape, drawings: Drawings) -> _Read:
    element = shape.element
    if not shape.is_seen:
        parts = [drawings.part.related.get(each) for each in element.xpath(".//chart/@rid | .//relIds/@dm")]
        drawings.account.excuse(
            " ".join(text for xml in (element, *(each.xml for each in parts if each)) for text in plain_text(xml))
        )
        return _Read(shape.box, [], "", False)
    if (body := element.find("txBody")) is not None:
        lines = [replace(each, is_bold=False) for each in drawings.lines(body, shape.papers, shape.styles)]
        text = " ".join(word for line in lines for word in line.text.split())
        return _Read(shape.box, list(blocks_of(lines)), text, shape.kind in ("title", "ctrTitle"))
    table = element.find(".//tbl")
    return _Read(
        shape.box, list(drawings.graphic(element)) if table is None else _table(table, shape, drawings), "", False
    )


def _table(table: Element, shape: Shape, drawings: Drawings) -> list[Block]:
    has_a_style, has_a_header = (
        table.find("tblPr/tableStyleId") is not None,
        any(map(is_on, table.xpath("tblPr/@firstRow"))),
    )

    def cell(element: Element, is_in_the_header: bool) -> Cell:
        fill = element.find("tcPr/solidFill")
        papers: list[Colour | None]
        if has_a_style and not element.xpath(".//rPr/solidFill"):  # the style then sets a colour that shows
            papers = [None]
        elif fill is not None:
            papers = [colour_in(fill, drawings.theme)]
        elif has_a_style:  # PowerPoint keeps its table styles to itself, so their colours are unknown
            papers = [None] if is_in_the_header else [*shape.papers, None]
        else:
            papers = list(shape.papers)
        lines = [
            each
            for body in element.iterchildren("txBody")
            for each in drawings.lines(body, papers)
            if each.text.strip()
        ]
        blocks = [Paragraph(each.text.strip()) for each in lines]
        return Cell(
            blocks, all(each.is_bold for each in lines), int(element.get("gridSpan", 1)), int(element.get("rowSpan", 1))
        )

    rows = [
        [cell(each, has_a_header and not at) for each in row.xpath("tc[not(@hMerge or @vMerge)]")]
        for at, row in enumerate(table.iterchildren("tr"))
    ]
    return table_of(rows, [0] if has_a_header else [])


def _in_reading_order(boxes: list[_Read]) -> Iterator[Block]:
    """Reads boxes that stand side by side one after the other, each under its first line if that is a name."""
    for band in _bands(boxes):
        columns, rows = _apart(band, _ACROSS), [sorted(each, key=lambda its: its.box) for each in _apart(band, _DOWN)]
        if len(columns) > 1 and len(rows) > 1 and all(each.text for each in band) and _is_a_list(rows, len(columns)):
            yield Table(tuple(tuple(each.text for each in row) for row in rows))
            continue
        for column in columns:
            blocks = [block for each in sorted(column, key=lambda its: its.box[1::-1]) for block in each.blocks]
            name, _, rest = getattr(blocks[0], "text", "").partition("\n")
            if len(columns) > 1 and len(blocks) > 1 and not rest and 0 < len(name.split()) < 5 and name[0].isalpha():
                blocks[0] = Heading(name, 3, is_a_column=True)
            elif len(columns) > 1:
                yield Heading("", 3)
            yield from blocks


def _is_a_list(rows: list[list[_Read]], columns: int) -> bool:
    """Whether boxes are read across, as names with their prices are. Cards have their figures in every column."""
    has_figures = [[bool(re.search(r"\d", each.text)) for each in row] for row in rows]
    is_whole = all(len(row) == columns for row in rows)
    return is_whole and sum(row[-1] and not row[0] for row in has_figures) > len(rows) / 2


def _bands(boxes: list[_Read]) -> list[list[_Read]]:
    """Cuts a slide into bands, and keeps together those that have the same columns."""
    bands: list[list[_Read]] = []
    for band in _apart(boxes, _DOWN):
        if bands and 1 < len(_apart(band, _ACROSS)) == len(_apart(bands[-1], _ACROSS)) == len(
            _apart(bands[-1] + band, _ACROSS)
        ):
            bands[-1] += band
        else:
            bands.append(band)
    return bands


def _apart(boxes: list[_Read], axis: int) -> list[list[_Read]]:
    groups: list[list[_Read]] = []
    end = 0.0
    for each in sorted(boxes, key=lambda its: its.box[axis]):
        at, length = each.box[axis], each.box[axis + 2]
        if not groups or at + 0.1 * length >= end:
            groups.append([])
            end = at
        groups[-1].append(each)
        end = max(end, at + length)
    return groups
