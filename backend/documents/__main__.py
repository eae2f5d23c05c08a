"""Reads one document into a JSON file: python -m backend.documents FILE TARGET.

It has a process of its own, because a file can take a parser any amount of time and memory.
"""

import sys
from dataclasses import replace
from pathlib import Path

from backend.documents.blocks import texts_of
from backend.documents.content import Content
from backend.documents.marks import with_marks_in_words
from backend.documents.passages import cut_passages, unsaid
from backend.documents.read.account import Account
from backend.documents.read.any_file import read_blocks
from backend.documents.read.html import MOST_DEPTH
from backend.errors import SetupError


def read(file: Path) -> Content:
    sys.setrecursionlimit(5 * MOST_DEPTH)
    blocks = read_blocks(file, account := Account())
    account.settle(text for block in blocks for text in texts_of(block))
    blocks = with_marks_in_words(blocks)
    passages = cut_passages(blocks, file.name)
    for place, text in unsaid(blocks, passages):
        account.warn("Not read", place or "the file", text)
    if not passages:
        raise SetupError(" ".join(["it has no text that can be read.", *account.warnings]).rstrip("."))
    by_place = account.by_place
    return Content(
        tuple(replace(each, warning=by_place.get(each.warning, "")) for each in passages), tuple(account.warnings)
    )


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(read(Path(sys.argv[1])).as_json(), "utf-8")
    except SetupError as refusal:
        sys.exit(str(refusal))
