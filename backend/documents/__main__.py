"""Reads one document into a JSON file: python -m backend.documents FILE TARGET.

It has a process of its own, because a file can take a parser any amount of time and memory.
"""

import sys
from pathlib import Path

from backend.documents.content import Content
from backend.documents.passages import cut_passages
from backend.documents.read.any_file import read_blocks
from backend.errors import SetupError


def read(file: Path) -> Content:
    blocks, warnings = read_blocks(file)
    if not (passages := cut_passages(blocks, file.name)):
        raise SetupError(" ".join(["it has no text that can be read.", *warnings]).rstrip("."))
    return Content(tuple(passages), tuple(warnings))


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(read(Path(sys.argv[1])).as_json(), "utf-8")
    except SetupError as refusal:
        sys.exit(str(refusal))
