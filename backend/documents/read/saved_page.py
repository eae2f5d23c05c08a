"""Finds the style sheets that a browser saved beside a web page."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lxml import etree

from backend.text.files import decode_text


def linked_sheets(root: Any, page: Path) -> dict[Any, Path | None]:
    """Returns each link to a style sheet with its file. None stands for one that is not under the page's folder."""
    found: dict[Any, Path | None] = {}
    folder = page.parent.resolve()
    for link in root.xpath("//link[contains(@rel, 'stylesheet') and @href and not(@media='print')]"):
        address = urlsplit(link.get("href"))
        file = (folder / unquote(address.path).replace("\0", "")).resolve()
        is_a_sheet = file.suffix.lower() == ".css" or file.parent.name.endswith("_files")  # an export copies these
        is_saved = is_a_sheet and not address.netloc and file.is_relative_to(folder) and file.is_file()
        if "font" not in address.netloc:
            found[link] = page.parent / file.relative_to(folder) if is_saved else None
    return found


def saved_style_sheets(page: Path) -> list[Path]:
    root = etree.fromstring(decode_text(page.read_bytes()).encode(), etree.HTMLParser(encoding="utf-8"))
    return [] if root is None else list(dict.fromkeys(filter(None, linked_sheets(root, page).values())))
