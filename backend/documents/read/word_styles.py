"""Resolves how a Word file's text is set, through its defaults, its styles and what they are based on."""

from collections.abc import Iterator
from functools import cache

from backend.documents.read.colours import WHITE, Colour, is_legible, parse_colour
from backend.documents.read.drawings import paper_of
from backend.documents.read.package import Element, Part, is_on

Properties = dict[str, Element]
_SMALLEST_HALF_POINTS = 6


class Styles:
    def __init__(self, document: Part) -> None:
        styles, self._theme = document.xml_of("styles"), document.theme
        self._by_id = {each.get("styleId"): each for each in styles.iterchildren("style")}
        self._defaults = _properties(styles.find("docDefaults/rPrDefault/rPr"))
        self._normal = "".join(styles.xpath("style[@type='paragraph' and @default]/@styleId")[:1])
        self._page = parse_colour("".join(document.xml.xpath("background/@color"))) or WHITE
        self._has_shapes_behind = bool(document.xml.xpath("//anchor[@behindDoc='1' or @behindDoc='true']"))
        self._resolved = cache(self._resolve)

    def name_of(self, paragraph: Element) -> str:
        style = self._by_id.get(value_of(paragraph, "pPr/pStyle"))
        return "" if style is None else value_of(style, "name").lower()

    def of_paragraph(self, paragraph: Element) -> Properties:
        return self._resolved(value_of(paragraph, "pPr/pStyle") or self._normal, "pPr") | _properties(
            paragraph.find("pPr")
        )

    def of_run(self, run: Element, paragraph: Element) -> Properties:
        of_paragraph = self._resolved(value_of(paragraph, "pPr/pStyle") or self._normal, "rPr")
        return (
            self._defaults
            | of_paragraph
            | self._resolved(value_of(run, "rPr/rStyle"), "rPr")
            | _properties(run.find("rPr"))
        )

    def is_visible(self, run: Properties, paragraph: Element) -> bool | None:
        size = run["sz"].get("val", "") if "sz" in run else ""
        if any(is_set(run, each) for each in ("vanish", "strike", "dstrike")) or (
            size.isdigit() and int(size) < _SMALLEST_HALF_POINTS
        ):
            return False
        if "color" not in run or not (ink := parse_colour(run["color"].get("val"))):  # "auto" always contrasts
            return True
        marker = parse_colour(run["highlight"].get("val")) if "highlight" in run else None
        paper = marker or _fill(run.get("shd")) or _fill(self.of_paragraph(paragraph).get("shd"))
        return is_legible(ink, [paper] if paper else list(self._papers(paragraph)))

    def _papers(self, paragraph: Element) -> Iterator[Colour | None]:
        """Yields the colours that a paragraph may lie on."""
        for holder in paragraph.iterancestors("tc", "wsp", "shape", "rect", "roundrect"):
            if holder.tag != "tc":
                own = paper_of(holder, self._theme) or [
                    parse_colour(each.split()[0]) for each in holder.xpath("@fillcolor")
                ]
                yield from own or (self._page, None)  # a box with no fill may lie on anything
                if own:
                    return
            elif sure := _fill(holder.find("tcPr/shd")) or self._styled_fill(holder):
                yield sure
                return
            else:
                style = self._by_id.get(value_of(next(holder.iterancestors("tbl")), "tblPr/tblStyle"))
                yield from () if style is None else filter(None, map(_fill, style.iter("shd")))
        yield self._page
        yield from [None] if self._has_shapes_behind else []

    def _styled_fill(self, cell: Element) -> Colour | None:
        table = next(cell.iterancestors("tbl"))
        if (style := self._by_id.get(value_of(table, "tblPr/tblStyle"))) is None:
            return _fill(table.find("tblPr/shd"))
        is_first = cell.getparent() is table.find("tr")
        return _fill(style.find("tblStylePr[@type='firstRow']/tcPr/shd")) if is_first else None

    def marks_first_row(self, table: Element) -> bool:
        style = self._by_id.get(value_of(table, "tblPr/tblStyle"))
        has_a_look = style is not None and style.find("tblStylePr[@type='firstRow']") is not None
        return has_a_look and not table.xpath("tblPr/tblLook[@firstRow='0']")

    def _resolve(self, name: str, kind: str) -> Properties:
        chain: list[Element] = []
        while (style := self._by_id.get(name)) is not None and style not in chain:
            chain.append(style)
            name = value_of(style, "basedOn")
        return {tag: each for style in reversed(chain) for tag, each in _properties(style.find(kind)).items()}


def value_of(element: Element, path: str) -> str:
    found = element.find(path)
    return "" if found is None else str(found.get("val", ""))


def is_set(properties: Properties, name: str) -> bool:
    return name in properties and is_on(properties[name].get("val", "1"))


def _properties(element: Element) -> Properties:
    return {} if element is None else {each.tag: each for each in element}


def _fill(shading: Element) -> Colour | None:
    return None if shading is None else parse_colour(shading.get("color" if shading.get("val") == "solid" else "fill"))
