"""The shapes that a slide shows: where each is, what it inherits, and what lies behind it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from backend.documents.read.colours import WHITE, Colour
from backend.documents.read.drawings import USUAL_NAMES, Theme, colour_in, fill_in, paper_of
from backend.documents.read.package import Element, Part, is_on

Box = tuple[float, float, float, float]  # left, top, width and height
_RUNNING = ("ftr", "sldNum", "dt", "hdr")
_MASTER_KINDS = {"ctrTitle": "title", "title": "title"}  # any other placeholder inherits from "body"


@dataclass(frozen=True)
class Shape:
    element: Element
    box: Box
    kind: str  # of placeholder, or nothing
    styles: tuple[Element, ...]  # the lists of text styles that it inherits, the nearest first
    fill: tuple[Colour | None, ...]
    papers: tuple[Colour | None, ...] = ()  # what its text lies on
    is_seen: bool = True

    def holds(self, x: float, y: float) -> bool:
        left, top, width, height = self.box
        return left <= x <= left + width and top <= y <= top + height


class Slide:
    def __init__(self, part: Part, size: tuple[float, float]) -> None:
        self._part, self._size = part, size
        self._layout = next(iter(part.of_kind("slideLayout")), part)
        self._master = next(iter(self._layout.of_kind("slideMaster")), part)
        maps = [
            *part.xml.iter("overrideClrMapping"),
            *self._layout.xml.iter("overrideClrMapping"),
            *self._master.xml.iter("clrMap"),
        ]
        colours = self._master.theme
        self.theme: Theme = colours | {
            name: colours.get(its) for name, its in (maps[0] if maps else USUAL_NAMES).items()
        }

    def shapes(self) -> Iterator[Shape]:
        """Yields them from back to front, with those that are hidden, covered or beside the slide marked so."""
        behind = [
            each
            for part in (self._master, self._layout)
            for each in self._in(part.xml.find("cSld/spTree"))
            if not each.kind
        ]
        own = list(self._in(self._part.xml.find("cSld/spTree")))
        filled = [(at, each) for at, each in enumerate([*behind, *own], -len(behind)) if each.fill and each.is_seen]
        for at, shape in enumerate(own):
            left, top, width, height = shape.box
            middle = left + width / 2, top + height / 2
            under = [each.fill for its, each in filled if its <= at and each.holds(*middle)]
            touching = [each.fill[0] for its, each in filled if its < at and _overlap(each.box, shape.box)]
            papers = under[-1] if under else (self._background(),)
            if not shape.fill and touching and papers == (self._background(),):
                papers = (*papers, None)  # its words may be in the part that lies on another shape
            is_covered = any(
                its > at
                and each.fill[0]
                and each.holds(left + 0.05 * width, top + 0.1 * height)
                and each.holds(left + 0.95 * width, top + 0.9 * height)
                for its, each in filled
            )
            is_on_it = _overlap((0, 0, *self._size), shape.box)
            yield replace(shape, papers=papers, is_seen=shape.is_seen and is_on_it and not is_covered)

    def _in(self, group: Element, frame: Box = (0, 0, 1, 1), is_seen: bool = True) -> Iterator[Shape]:
        """Yields a group's shapes. `frame` converts the group's coordinates to the slide's."""
        for element in group.iterchildren("sp", "pic", "graphicFrame", "grpSp"):
            holder = element.find("*/nvPr/ph")
            kind = "" if holder is None else holder.get("type", "body")
            chain = [element, *([] if holder is None else self._inherited(kind, holder.get("idx", "0")))]
            where = next((found for each in chain for found in each.xpath("xfrm[off] | */xfrm[off]")), None)
            x, y, width, height = (0, 0, 1, 1) if where is None else _box(where, "off", "ext")
            box = frame[0] + x * frame[2], frame[1] + y * frame[3], width * frame[2], height * frame[3]
            is_shown = is_seen and kind not in _RUNNING and not any(map(is_on, element.xpath("*/cNvPr/@hidden")))
            if element.tag == "grpSp":
                x, y, width, height = (
                    box if where is None or where.find("chOff") is None else _box(where, "chOff", "chExt")
                )
                across, down = box[2] / (width or 1) or 1, box[3] / (height or 1) or 1
                yield from self._in(element, (box[0] - x * across, box[1] - y * down, across, down), is_shown)
                continue
            filled = next((each for each in chain if fill_in(each.find("spPr")) is not None), element)
            fill = (None,) if element.tag == "pic" else tuple(paper_of(filled, self.theme))
            master = self._master.xml.find(f"txStyles/{_MASTER_KINDS.get(kind, 'body') if kind else 'other'}Style")
            styles = [*(each.find("txBody/lstStyle") for each in chain[1:]), master]
            yield Shape(element, box, kind, tuple(each for each in styles if each is not None), fill, is_seen=is_shown)

    def _inherited(self, kind: str, index: str) -> list[Element]:
        holders = list(self._layout.xml.iter("ph"))
        of_layout = [each for each in holders if each.get("idx", "0") == index] or [
            each for each in holders if each.get("type") == kind
        ]
        of_master = [
            each for each in self._master.xml.iter("ph") if each.get("type") == _MASTER_KINDS.get(kind, "body")
        ]
        return [each.getparent().getparent().getparent() for each in (*of_layout[:1], *of_master[:1])]

    def _background(self) -> Colour | None:
        for part in (self._part, self._layout, self._master):
            if (background := part.xml.find("cSld/bg/*")) is not None:
                is_plain = background.get("idx") == "1001"
                return colour_in(background if is_plain else background.find("solidFill"), self.theme)
        return self.theme.get("bg1") or WHITE


def _box(where: Element, start: str, size: str) -> Box:
    corner, extent = where.find(start), where.find(size)
    return float(corner.get("x")), float(corner.get("y")), float(extent.get("cx")), float(extent.get("cy"))


def _overlap(first: Box, second: Box) -> bool:
    return all(first[at] <= second[at] + second[at + 2] and second[at] < first[at] + first[at + 2] for at in (0, 1))
