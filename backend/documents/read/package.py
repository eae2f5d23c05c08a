"""The parts of a Word, PowerPoint or Excel file, and a plain count of their text.

Tags and attributes lose their namespaces, so that strict and transitional files read alike.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lxml import etree

from backend.documents.read.colours import Colour, parse_colour

Element = Any  # lxml has no types
_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True)
# A reader of the file does not see these, or sees them on every page.
_NOT_CONTENT = re.compile(
    r"(?i)comment|notes(?:Slide|Master)|header|footer|glossary|Layout|Master|^slide$|diagramDrawing"
)


class Part:
    def __init__(self, archive: zipfile.ZipFile, name: str, parts: dict[str, "Part"], kind: str = "") -> None:
        self._archive, self.name, self._parts, self.kind = archive, name, parts, kind

    @classmethod
    def main_of(cls, file: Path) -> "Part":
        return cls(zipfile.ZipFile(file), "", {}).of_kind("officeDocument")[0]

    @property
    def data(self) -> bytes:
        return self._archive.read(self.name)

    @cached_property
    def xml(self) -> Element:
        root = etree.fromstring(self.data, _PARSER)
        for element in root.iter(etree.Element):
            element.tag = element.tag.rpartition("}")[2]
            for key, value in element.items():
                space, _, name = key.rpartition("}")
                element.set("rid" if space.endswith("relationships") and name != "link" else name, value)
        for choice in list(root.iter("AlternateContent")):  # the same thing twice, for older programs
            choice[:] = choice[:1]
        etree.strip_tags(root, "AlternateContent", "Choice", "Fallback")
        return root

    @cached_property
    def related(self) -> dict[str, "Part"]:
        """The parts that this one refers to, by their ids. External links are left out."""
        folder, leaf = posixpath.split(self.name)
        related, names = {}, self._archive.NameToInfo
        if (listed := posixpath.join(folder, "_rels", f"{leaf}.rels")) in names:
            for each in etree.fromstring(self._archive.read(listed), _PARSER):
                name = posixpath.normpath(posixpath.join(folder, unquote(each.get("Target")))).lstrip("/")
                if name in names and each.get("TargetMode") != "External":
                    part = Part(self._archive, name, self._parts, each.get("Type").rpartition("/")[2])
                    related[each.get("Id")] = self._parts.setdefault(name, part)
        return related

    def of_kind(self, kind: str) -> list["Part"]:
        return [each for each in self.related.values() if each.kind == kind]

    def xml_of(self, kind: str) -> Element:
        """Returns the related part of this kind, or an empty element."""
        return next((each.xml for each in self.of_kind(kind)), etree.Element("none"))

    @cached_property
    def theme(self) -> dict[str, Colour | None]:
        scheme = self.xml_of("theme").xpath("themeElements/clrScheme/*[*]")
        return {each.tag: parse_colour(each[0].get("lastClr") or each[0].get("val")) for each in scheme}

    def with_its_content(self, seen: set[str] | None = None) -> Iterator["Part"]:
        """Yields itself and each XML part that it leads to, of any kind, but those known to be unseen."""
        seen = set() if seen is None else seen
        seen.add(self.name)
        yield self
        for part in self.related.values():
            if part.name.endswith(".xml") and part.name not in seen and not _NOT_CONTENT.search(part.kind):
                yield from part.with_its_content(seen)


def plain_text(root: Element) -> Iterator[str]:
    """Yields the text of each paragraph under an element, and each label of a chart."""
    paragraphs: dict[Element, list[str]] = {}
    for text in root.iter("t", "tab", "br"):
        paragraphs.setdefault(next(text.iterancestors("p", "si", "is", "e", "num", "den"), text), []).append(
            text.text or " "
        )
    yield from map("".join, paragraphs.values())
    labels = root.xpath(".//strCache//v | .//multiLvlStrCache//v | .//strLit//v | .//strDim//pt")
    yield from dict.fromkeys(each.text or "" for each in labels)


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")
