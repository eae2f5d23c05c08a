"""Reads a PowerPoint deck. Speaker notes, comments, hidden slides and shapes beside the slide are left out."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.exc import PythonPptxError
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from backend.documents.blocks import Block, Heading, table_of
from backend.documents.read.html import html_blocks, parse_html
from backend.documents.read.scans import Scans
from backend.documents.read.sheets import formatted

_RUNNING = (PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE)
_WORDS_OF_A_TITLE = 10
_UNREADABLE = "a chart, a diagram or an embedded file cannot be read"


def slide_blocks(file: Path, scans: Scans) -> Iterator[Block]:
    deck: Any = Presentation(str(file))
    for page, slide in enumerate(deck.slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        shapes = [each for each in slide.shapes if _is_shown(each) and _is_on(deck, each)]
        texts = sorted((each for each in shapes if _text(each)), key=lambda each: each.top or 0)
        title = slide.shapes.title if slide.shapes.title in texts else next(iter(texts), None)
        if title is not None and (title == slide.shapes.title or len(_text(title).split()) <= _WORDS_OF_A_TITLE):
            shapes.remove(title)
            yield Heading(_text(title), 1 if page == 1 and len(shapes) < 2 < len(deck.slides) else 2, page)
        else:
            yield Heading("", 2, page)  # the slide before is over
        yield from _shapes(shapes, scans, page)


def _shapes(shapes: list[Any], scans: Scans, page: int) -> Iterator[Block]:
    """Reads boxes that stand side by side one after the other, each under its first line if that is a name."""
    wanted = [each for each in shapes if not each.has_text_frame or _text(each)]
    for band in _cut(wanted):
        columns, rows = (
            _apart(band, "left", "width"),
            [sorted(each, key=lambda s: s.left or 0) for each in _apart(band, "top", "height")],
        )
        if len(columns) > 1 and len(rows) > 1 and all(map(_text, band)) and _is_a_list(rows, len(columns)):
            yield from table_of([list(map(_text, row)) for row in rows], page=page)
            continue
        for column in columns:
            blocks = [block for shape in sorted(column, key=_place) for block in _unless_unreadable(shape, scans, page)]
            name, _, rest = getattr(blocks[0], "text", "").partition("\n") if blocks else ("", "", "")
            if len(columns) > 1 and len(blocks) > 1 and not rest and 0 < len(name.split()) < 5 and name[0].isalpha():
                blocks[0] = Heading(name, 3, page, is_a_column=True)
            elif len(columns) > 1 and blocks:
                yield Heading("", 3, page)
            yield from blocks


def _is_a_list(rows: list[list[Any]], columns: int) -> bool:
    """Whether boxes are read across, as names with their prices are. Cards have their figures in every column."""
    has_figures = [[bool(re.search(r"\d", _text(each))) for each in row] for row in rows]
    is_whole = all(len(row) == columns for row in rows)
    return is_whole and sum(row[-1] and not row[0] for row in has_figures) > len(rows) / 2


def _cut(shapes: list[Any]) -> list[list[Any]]:
    """Cuts a slide into bands, and keeps together those that have the same columns."""
    bands: list[list[Any]] = []
    for band in _apart(shapes, "top", "height"):
        count = len(_apart(band, "left", "width"))
        if bands and 1 < count == len(_apart(bands[-1], "left", "width")) == len(
            _apart(bands[-1] + band, "left", "width")
        ):
            bands[-1] += band
        else:
            bands.append(band)
    return bands


def _apart(shapes: list[Any], start: str, size: str) -> list[list[Any]]:
    groups: list[list[Any]] = []
    end = 0.0
    for shape in sorted(shapes, key=lambda each: getattr(each, start) or 0):
        at, length = getattr(shape, start) or 0, getattr(shape, size) or 0
        if not groups or at + 0.1 * length >= end:
            groups.append([])
            end = at
        groups[-1].append(shape)
        end = max(end, at + length)
    return groups


def _unless_unreadable(shape: Any, scans: Scans, page: int) -> list[Block]:
    try:
        return list(_shape(shape, scans, page))
    except (ValueError, KeyError, AttributeError, PythonPptxError):  # a 3-D chart, or a picture that is only linked
        scans.leave_out(_UNREADABLE, f"slide {page}")
        return []


def _shape(shape: Any, scans: Scans, page: int) -> Iterator[Block]:
    if isinstance(shape, GroupShape):
        yield from _shapes(list(filter(_is_shown, shape.shapes)), scans, page)
    elif isinstance(shape, Picture):
        yield from scans.read_file(shape.image.blob, f"slide {page}", page) if shape.element.blip_rId else ()
    elif shape.has_text_frame:
        yield from html_blocks(parse_html(_frame(shape.text_frame)), page)
    elif getattr(shape, "has_table", False):
        rows = (
            "".join(
                f'<td rowspan="{cell.span_height}" colspan="{cell.span_width}">{_frame(cell.text_frame)}</td>'
                for cell in row.cells
                if not cell.is_spanned
            )
            for row in shape.table.rows
        )
        yield from html_blocks(parse_html(f"<table><tr>{'<tr>'.join(rows)}</table>"), page)
    elif getattr(shape, "has_chart", False) and all(plot.categories for plot in shape.chart.plots):
        for plot in shape.chart.plots:
            columns = [_values(series) for series in plot.series]
            header = ["", *(series.name for series in plot.series)]
            yield from table_of([header, *zip(plot.categories, *columns, strict=False)], True, page)
    elif shape.element.tag.endswith("graphicFrame"):
        scans.leave_out(_UNREADABLE, f"slide {page}")


def _values(series: Any) -> list[str]:
    code = "".join(series._element.xpath("c:val//c:formatCode/text()")) or "General"
    return ["" if each is None else formatted(each, code) for each in series.values]


def _frame(frame: Any) -> str:
    def is_a_step(paragraph: Any) -> bool:
        return bool(paragraph._p.xpath("a:pPr/a:buAutoNum"))

    html, lead = "", ""
    for are_steps, paragraphs in groupby(frame.paragraphs, is_a_step):
        lines = []
        for paragraph in paragraphs:
            line = "".join(map(_run, paragraph._p.xpath("a:r | a:br")))
            lead = lead if paragraph.level else line.rstrip(":")
            lines.append(f"{lead}: {line}" if paragraph.level and lead and line else line)
        html += f"<ol><li>{'<li>'.join(lines)}</ol>" if are_steps else "".join(f"<p>{line}</p>" for line in lines)
    return html


def _run(run: Any) -> str:
    if run.xpath("a:rPr[@strike and @strike != 'noStrike']"):
        return ""
    text = escape(run.text.replace("\v", " "))
    return f"<sup>{text}</sup>" if run.xpath("a:rPr[number(@baseline) > 0]") else text


def _text(shape: Any) -> str:
    return " ".join(parse_html(_frame(shape.text_frame)).get_text(" ").split()) if shape.has_text_frame else ""


def _is_shown(shape: Any) -> bool:
    is_running = shape.is_placeholder and shape.placeholder_format.type in _RUNNING
    return not (is_running or shape.element.xpath("*/p:cNvPr[@hidden='1' or @hidden='true']"))


def _is_on(deck: Any, shape: Any) -> bool:
    top, left = _place(shape)
    return bool(-(shape.width or 1) < left < deck.slide_width and -(shape.height or 1) < top < deck.slide_height)


def _place(shape: Any) -> tuple[int, int]:
    return shape.top or 0, shape.left or 0
