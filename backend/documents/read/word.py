"""Reads a Word file, through mammoth. That leaves out comments, deleted text, and running heads and feet."""

import io
import zipfile
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree
from mammoth.docx.files import InvalidFileReferenceError

from backend.documents.blocks import Block
from backend.documents.read.html import html_blocks, parse_html
from backend.documents.read.scans import Scans

_WORD = {"w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main"}
_IS_ON = "[not(@w:val) or @w:val='1' or @w:val='true' or @w:val='on']"
_UNSEEN = (
    f"//w:r[w:rPr/w:vanish{_IS_ON} or w:rPr/w:dstrike{_IS_ON}] | //w:p[w:pPr/w:pStyle[starts-with(@w:val, 'TOC')]]"
)
_STYLES = "p[style-name='Title'] => h1.title:fresh\np[style-name^='List Bullet'] => ul > li:fresh"
_STYLES += "\np[style-name^='List Number'] => ol > li:fresh"
_PICTURE = "\ufffc"


def word_blocks(file: Path, scans: Scans) -> list[Block]:
    pictures: list[list[Block]] = []

    def read_picture(image: Any) -> dict[str, str]:
        place = f"picture {len(pictures) + 1}"
        try:
            with image.open() as data:
                pictures.append(scans.read_file(data.read(), place))
        except (KeyError, InvalidFileReferenceError):
            scans.leave_out("a picture is only linked", place)
            pictures.append([])
        return {"id": str(len(pictures) - 1)}

    options = {"style_map": _STYLES, "convert_image": mammoth.images.img_element(read_picture)}
    soup = parse_html(mammoth.convert_to_html(_without_hidden_text(file), **options).value)
    if soup.select("h1.title"):
        for heading in soup.select("h1:not(.title), h2, h3, h4, h5"):
            heading.name = f"h{int(heading.name[1]) + 1}"
    for image in soup.select("img[id]"):  # its blocks go after whatever holds it
        holder = next((each for each in image.parents if each.parent and each.parent.name == "body"), image)
        holder.insert_after(soup.new_tag("p", string=f"{_PICTURE}{image['id']}"))
    blocks: list[Block] = []
    for block in html_blocks(soup):
        before, _, number = getattr(block, "text", "").partition(_PICTURE)
        blocks += pictures[int(number)] if number.isdigit() and not before else [block]
    return blocks


def _without_hidden_text(file: Path) -> io.BytesIO:
    """mammoth would show hidden text, text struck out twice, and the table of contents."""
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.startswith("word/document") and name.endswith(".xml"):
                document = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
                for unseen in document.xpath(_UNSEEN, namespaces=_WORD):
                    unseen.getparent().remove(unseen)
                data = etree.tostring(document)
            target.writestr(name, data)
    return copy
