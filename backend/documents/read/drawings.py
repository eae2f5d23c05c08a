"""What Word, PowerPoint and Excel draw alike: colours, text boxes, equations, cropped pictures and diagrams."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from backend.documents.blocks import Block, Items
from backend.documents.lines import RAISED, Line
from backend.documents.read.account import Account
from backend.documents.read.charts import chart_blocks
from backend.documents.read.colours import Colour, is_legible, parse_colour, relit
from backend.documents.read.package import Element, Part, plain_text
from backend.documents.read.scans import Scans
from backend.documents.read.symbol_fonts import as_drawn

Theme = Mapping[str, Colour | None]
USUAL_NAMES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}
_FILLS = ("solidFill", "gradFill", "blipFill", "pattFill", "noFill")
_WHOLE = 100_000  # a fraction is written in these
_SMALLEST_POINTS, _FAINTEST_ALPHA = 3, 0.06


def colour_in(holder: Element, theme: Theme) -> Colour | None:
    """Returns the colour that an element such as `solidFill` holds."""
    if holder is None or not len(holder):
        return None
    named = holder[0].get("lastClr") or holder[0].get("val")
    colour = (
        theme.get(named) or theme.get(USUAL_NAMES.get(named, ""))
        if holder[0].tag == "schemeClr"
        else parse_colour(named)
    )
    changes = {each.tag: share(each.get("val")) for each in holder[0]}
    tint = changes.get("tint", 1)
    factor = changes.get("lumMod", 1) * changes.get("shade", 1) * tint
    return colour and relit(colour, factor, changes.get("lumOff", 0) + 1 - tint)


def fill_in(properties: Element) -> Element:
    return None if properties is None else next(properties.iterchildren(*_FILLS), None)


def opacity(fill: Element) -> float:
    alphas = (share(each.get("val") or each.get("amt")) for each in fill.iter("alpha", "alphaModFix"))
    return 0 if fill.tag == "noFill" else min(alphas, default=1)


def paper_of(shape: Element, theme: Theme) -> list[Colour | None]:
    """Returns a shape's fill, or nothing if it has none."""
    fill = fill_in(shape.find("spPr"))
    if fill is None:
        styled = shape.find("style/fillRef")
        return [colour_in(styled, theme)] if styled is not None and styled.get("idx") != "0" else []
    if opacity(fill) < _FAINTEST_ALPHA:
        return []
    return [colour_in(fill, theme) if fill.tag == "solidFill" and opacity(fill) > 0.9 else None]


def share(value: str | None) -> float:
    return 1 if value is None else float(value[:-1]) / 100 if value.endswith("%") else float(value) / _WHOLE


@dataclass(frozen=True)
class Drawings:
    """Reads those of one slide, sheet or document."""

    part: Part
    theme: Theme
    scans: Scans
    place: str

    @property
    def account(self) -> Account:
        return self.scans.account

    def lines(self, body: Element, papers: Collection[Colour | None], styles: Sequence[Element] = ()) -> list[Line]:
        """Returns a text box's paragraphs. `styles` are the lists that it inherits from, the nearest first."""
        lines = []
        for paragraph in body.iterchildren("p"):
            own = paragraph.find("pPr")
            level = 0 if own is None else int(own.get("lvl", 0))
            path = f"lvl{level + 1}pPr/defRPr"
            inherited = [
                body.find(f"lstStyle/{path}"),
                body.find("../style/fontRef"),
                *(each.find(path) for each in styles),
            ]
            runs = [(self._run(run, papers, inherited), run.find("rPr[@b='1']") is not None) for run in paragraph]
            is_numbered = paragraph.find("pPr/buAutoNum") is not None
            is_bold = all(is_bold for text, is_bold in runs if text.strip())
            lines.append(
                Line("".join(text for text, _ in runs), level if level or is_numbered else None, is_numbered, is_bold)
            )
        return lines

    def graphic(self, element: Element) -> Iterator[Block]:
        """Yields what the pictures, charts and diagrams under an element show."""
        for each in element.iter("blip", "imagedata", "chart", "relIds", "oleObj", "OLEObject"):
            part = self.part.related.get(each.get("dm") or each.get("rid"))
            if each.tag in ("oleObj", "OLEObject"):
                self.account.leave_out("an embedded file cannot be read", self.place)
            elif not part:
                self.account.leave_out("a picture is only linked", self.place)
            elif each.tag == "chart":
                yield from chart_blocks(part, self.account, self.place)
            elif each.tag == "relIds":
                yield Items(tuple(plain_text(part.xml)), False)
            elif not element.xpath(".//oleObj | .//OLEObject"):  # otherwise it only stands for that file
                yield from self.scans.read_file(part.data, self.place, _crop(each))

    def _run(self, run: Element, papers: Collection[Colour | None], inherited: Sequence[Element]) -> str:
        if run.tag in ("br", "m"):
            return "\n" if run.tag == "br" else equation(run)
        if run.tag not in ("r", "fld"):
            return ""
        chain = [each for each in (run.find("rPr"), *inherited) if each is not None]

        def first(name: str) -> str:
            return next(filter(None, (each.get(name) for each in chain)), "")

        fills = (each if each.tag == "fontRef" and len(each) else fill_in(each) for each in chain)
        fill = next((each for each in fills if each is not None), None)
        ink = self.theme.get("tx1") or self.theme.get("dk1") if fill is None else colour_in(fill, self.theme)
        marker = colour_in(run.find("rPr/highlight"), self.theme)
        has_an_outline = run.find("rPr/ln/solidFill") is not None
        is_visible = has_an_outline or is_legible(ink, [marker] if marker else papers)
        is_clear = fill is not None and opacity(fill) < _FAINTEST_ALPHA and not has_an_outline
        if is_clear or first("strike") not in ("", "noStrike") or int(first("sz") or 1800) < 100 * _SMALLEST_POINTS:
            is_visible = False
        text = self.account.shown(run.findtext("t") or "", is_visible, self.place)
        font = run.find("rPr/sym" if re.search("[\uf000-\uf0ff]", text) else "rPr/latin")
        text = as_drawn(text, None if font is None else font.get("typeface"), self.account)
        return text.translate(RAISED) if share(first("baseline") or "0") > 0 else text


def equation(element: Element) -> str:
    """Writes Office's mathematics on one line."""
    if element.tag == "t":
        return str(element.text or "")
    parts = {each.tag: equation(each) for each in element if element.tag in ("f", "sSup", "rad", "sSubSup", "nary")}
    grouped = {name: text if text.isalnum() or not text else f"({text})" for name, text in parts.items()}
    power = parts.get("sup", "")
    power = power.translate(RAISED) if power.isdigit() else f"^{grouped['sup']}" if power else ""
    match element.tag:
        case "f":
            return f" {grouped['num']}/{grouped['den']} "
        case "sSup" | "sSubSup":
            return parts["e"] + parts.get("sub", "") + power
        case "rad":
            return f"{parts.get('deg', '').translate(RAISED)}√{grouped['e']}"
        case "nary":
            sign = "".join(element.xpath("naryPr/chr/@val")) or "∫"
            return f"{sign}{grouped.get('sub', '')}{power} {parts['e']}"
        case "d":
            opening, closing = (element.xpath(f"dPr/{name}/@val") for name in ("begChr", "endChr"))
            return "".join([*(opening or "("), ", ".join(map(equation, element.iterchildren("e"))), *(closing or ")")])
    return (" " if element.tag in ("mr", "eqArr", "func") else "").join(map(equation, element))


def _crop(picture: Element) -> tuple[float, ...]:
    """Returns the shares that are cut off its left, top, right and bottom."""
    if picture.tag == "imagedata":  # of Word's older drawings, in 65,536ths
        edges = (picture.get(f"crop{each}", "0") for each in ("left", "top", "right", "bottom"))
        return tuple(float(each[:-1]) / 65_536 if each.endswith("f") else float(each) for each in edges)
    crop = picture.find("../srcRect")
    return tuple(0 if crop is None else share(crop.get(each, "0")) for each in "ltrb")
