"""Refuses a document that is past a limit, by counting in its bytes, before any parser sees it."""

import re
import zipfile
from pathlib import Path

from backend.documents.kinds import KINDS, OFFICE
from backend.errors import SetupError

MOST_PASSAGES, MOST_CELLS = 20_000, 200_000
TOO_MANY = f"over {MOST_PASSAGES:,} sentences and rows, which is the limit. Keep the parts that visitors ask about"
_MEGABYTES = {"CSV": 2, "Markdown": 2, "text": 2, "HTML": 10}
_OTHER_MEGABYTES = 50
_MAX_UNPACKED_MB, _MAX_XML_MB, _MAX_PARTS, _MAX_TAGS = 300, 30, 5000, 1_000_000
_SENTENCE_END = re.compile(rb"[a-z]{3}[.!?](?: [A-Z]|\r?\n|</)")


def check_size(file: Path) -> None:
    size, most = file.stat().st_size / 2**20, _MEGABYTES.get(KINDS[file.suffix.lower()], _OTHER_MEGABYTES)
    if size > most:
        raise SetupError(f"it has {size:.1f} MB, and the limit is {most}. Split it, or keep a part")


def check_contents(file: Path) -> None:
    kind = KINDS[file.suffix.lower()]
    if kind in ("PDF", "picture"):
        return
    data = _content(file) if kind in OFFICE else file.read_bytes().replace(b"\0", b"")  # UTF-16 has those
    if kind == "CSV":
        rows = len(re.findall(rb"(?m)^[^\w\n]*\w", data))
    elif kind == "Excel":
        rows = data.count(b"</row>") - len(re.findall(rb"<row [^<>]*>(?:<c [^<>]*/>)*</row>", data))
    else:
        rows = len(re.findall(rb"</(?:\w:)?tr>|\n(?:\||[-*] )", data))
        paragraphs = min(data.count(b"</w:p>"), data.count(b"</w:t>")) - data.count(b"</w:tc>")
        rows = rows + max(0, paragraphs) if rows else max(paragraphs, len(_SENTENCE_END.findall(data)))
    if rows > MOST_PASSAGES + 1:  # with a header
        raise SetupError(f"it has {TOO_MANY}")
    if data.count(b"</c>") + data.count(b"</w:tc>") + data.count(b"</td>") > MOST_CELLS:
        raise SetupError(f"it has over {MOST_CELLS:,} cells, which is the limit. Keep a part")
    if data.count(b"<") - data.count(b"</") > _MAX_TAGS:
        raise SetupError(f"it has over {_MAX_TAGS:,} elements, which is the limit. Split it")


def _content(file: Path) -> bytes:
    """Returns the bytes to count in. An archive is checked by its stated sizes, which zipfile enforces."""
    try:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
            xml = [each for each in parts if each.filename.endswith((".xml", ".rels"))]
            sizes = (sum(each.file_size for each in group) / 2**20 for group in (parts, xml))
            if len(parts) > _MAX_PARTS or next(sizes) > _MAX_UNPACKED_MB or next(sizes) > _MAX_XML_MB:
                limits = f"{_MAX_PARTS:,} parts, {_MAX_UNPACKED_MB} MB or {_MAX_XML_MB} MB of text"
                raise SetupError(f"it unpacks to more than the limit of {limits}. Split it")
            return b"".join(map(archive.read, xml))
    except SetupError:
        raise
    except Exception:  # its reader then says that it is damaged
        return b""
