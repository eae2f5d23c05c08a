"""Resolves what a workbook's cell shows: through its number format, its font, its fill and any conditional format."""

import operator
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from openpyxl.cell.rich_text import CellRichText
from openpyxl.cell.text import InlineFont
from openpyxl.styles.colors import COLOR_INDEX
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange

from backend.documents.lines import RAISED
from backend.documents.read.account import Account
from backend.documents.read.colours import BLACK, WHITE, Colour, is_legible, parse_colour, relit
from backend.documents.read.drawings import Theme
from backend.documents.read.number_formats import colour_of, formatted
from backend.documents.read.symbol_fonts import as_drawn

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{each}" for each in range(1, 7)), "hlink", "folHlink")
_COMPARE = {"equal": operator.eq, "notEqual": operator.ne, "lessThan": operator.lt, "greaterThan": operator.gt}
_COMPARE |= {"lessThanOrEqual": operator.le, "greaterThanOrEqual": operator.ge}
_SMALLEST_POINTS = 3


class _Look(NamedTuple):
    font: Any
    ink: Colour | None
    paper: Colour | None
    code: str
    is_struck: bool


class Cells:
    def __init__(self, sheet: Any, theme: Theme, account: Account, place: str) -> None:
        self._sheet, self._theme, self._account, self._place = sheet, theme, account, place
        self._looks: dict[object, _Look] = {}  # a workbook has few, and openpyxl is slow to give each
        tables = [each for each in sheet.tables.values() if each.headerRowCount]
        self.headers = [CellRange(each.ref) for each in tables]

    def is_marked(self, cell: Any) -> bool:
        return bool(self._look(cell).font.b) or self._is_in_a_header(cell)

    def shown(self, cell: Any) -> str:
        value, look = cell.value, self._look(cell)
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, CellRichText):
            runs = (
                self._run(cell, str(run), self._with_font(look, run.font) if hasattr(run, "font") else look)
                for run in value
            )
            return _tidied("".join(runs))
        elif not isinstance(value, str | int | float):
            value = to_excel(value, self._sheet.parent.epoch)
        return _tidied(self._run(cell, value, look))

    def _run(self, cell: Any, value: float | str, look: _Look) -> str:
        text = formatted(value, look.code, self._sheet.parent.epoch)
        if not isinstance(value, str):
            self._account.expect(self._place, [text])
        elif value not in text:
            self._account.excuse(value)
        verdicts = {self._is_visible(cell, value, each) for each in self._conditional(cell, value, look)}
        text = self._account.shown(text, verdicts.pop() if len(verdicts) == 1 else None, self._place)
        text = as_drawn(text, look.font.rFont if isinstance(look.font, InlineFont) else look.font.name, self._account)
        return text.translate(RAISED) if look.font.vertAlign == "superscript" else text

    def _is_visible(self, cell: Any, value: float | str, look: _Look) -> bool:
        if look.is_struck or (look.font.sz or _SMALLEST_POINTS) < _SMALLEST_POINTS:
            return False
        ink = parse_colour(colour_of(value, look.code)) or look.ink
        is_seen = is_legible(ink, [look.paper]) or self._is_in_a_header(cell)  # which the table's style fills
        return bool(is_seen and (look is self._look(cell) or formatted(value, look.code)))

    def _conditional(self, cell: Any, value: float | str, look: _Look) -> Iterator[_Look]:
        """Yields each look that a cell may have. Only a comparison with a constant is worked out."""
        for area, rule in self._rules:
            if area.min_row <= cell.row <= area.max_row and area.min_col <= cell.column <= area.max_col:
                if not rule.dxf:  # a bar or an icon stands in a number's place
                    look = look if isinstance(value, str) else look._replace(is_struck=True)
                    continue
                holds, change = _holds(rule, value), rule.dxf
                if holds is not False:
                    yield look._replace(
                        ink=(change.font and self._colour(change.font.color)) or look.ink,
                        paper=(change.fill and self._colour(getattr(change.fill, "bgColor", None))) or look.paper,
                        code=change.numFmt.formatCode if change.numFmt else look.code,
                        is_struck=look.is_struck or bool(change.font and change.font.strike),
                    )
                if holds:
                    return
        yield look

    @cached_property
    def _rules(self) -> list[tuple[CellRange, Any]]:
        formats = self._sheet.conditional_formatting
        rules = [(area, rule) for each in formats for area in each.sqref.ranges for rule in each.rules if _bears(rule)]
        return sorted(rules, key=lambda each: each[1].priority)

    def _is_in_a_header(self, cell: Any) -> bool:
        return any(cell.row == each.min_row and each.min_col <= cell.column <= each.max_col for each in self.headers)

    def _look(self, cell: Any) -> _Look:
        if (key := bytes(cell._style or b"")) not in self._looks:
            fill = cell.fill
            is_plain = fill.fill_type in (None, "solid")
            paper = (self._colour(fill.fgColor) if fill.fill_type else WHITE) if is_plain else None
            self._looks[key] = self._with_font(_Look(None, None, paper, cell.number_format, False), cell.font)
        return self._looks[key]

    def _with_font(self, look: _Look, font: Any) -> _Look:
        return look._replace(font=font, ink=self._colour(font.color) or BLACK, is_struck=bool(font.strike))

    def _colour(self, colour: Any) -> Colour | None:
        if colour is None or colour.type == "auto":
            return None
        if colour.type == "theme":
            base = self._theme.get(_THEME_ORDER[colour.theme]) if colour.theme < len(_THEME_ORDER) else None
        elif colour.type == "indexed":
            palette = self._sheet.parent._colors or COLOR_INDEX
            base = parse_colour(palette[colour.indexed]) if colour.indexed < min(64, len(palette)) else None
        else:
            base = parse_colour(colour.rgb)
        return base and relit(base, 1 - abs(colour.tint), max(0, colour.tint))


def _bears(rule: Any) -> bool:
    return bool(rule.dxf) or any(each and each.showValue is False for each in (rule.dataBar, rule.iconSet))


def _holds(rule: Any, value: float | str) -> bool | None:
    constant = re.fullmatch(r'(-?\d+\.?\d*)|"(.*)"', rule.formula[0]) if rule.formula else None
    if rule.type != "cellIs" or rule.operator not in _COMPARE or not constant:
        return None
    other = float(constant[1]) if constant[1] else constant[2]
    if isinstance(other, str) != isinstance(value, str):
        return False if rule.operator == "equal" else None
    return bool(_COMPARE[rule.operator](value, other))


def _tidied(text: str) -> str:
    return re.sub(r"^([$€£¥]) ", r"\1", "\n".join(" ".join(line.split()) for line in text.strip().splitlines()))
