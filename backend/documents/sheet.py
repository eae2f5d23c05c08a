"""Lays passages out as one text for a model to read."""

from collections.abc import Sequence
from itertools import groupby

from backend.documents.passages import Passage, worded


def as_a_sheet(passages: Sequence[Passage]) -> str:
    """Joins passages under their headings, with a line for each paragraph and for each row."""
    lines, title = [], ""
    for (its_title, section), within in groupby(passages, lambda each: (each.title, each.section)):
        if its_title != title:
            title = its_title
            lines.append(f"\n# {title}" if title else "")
        if section != title:
            lines.append(f"\n## {section}" if section else "")
        for _, group in groupby(within, lambda each: each.run):
            run = list(group)
            lines += (each.without_dashes().text for each in run) if run[0].is_a_row else [worded(run)]
    return "\n".join(lines).strip()
