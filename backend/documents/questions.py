"""Finds the questions of an FAQ, however it is laid out, and makes each the heading of its answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backend.documents.blocks import QUESTION_LEVEL, Block, Heading, Items, Paragraph, Table
from backend.text.clauses import split_sentences

_MAX_QUESTION = 200
_QUESTION_MARK = re.compile(r"^(?:Q\d*|Question(?: \d+)?|\d{1,2})[:.)]\s+")
_ANSWER_MARK = re.compile(r"^(?:A\d*|Answer)[:.]\s+")


def with_questions_as_headings(blocks: Sequence[Block]) -> list[Block]:
    """An answer is the rest of its question's block or else the next block, with any list that it leads into."""
    found: list[Block] = []
    is_open = False
    for block in blocks:
        parts = list(_split(block))
        is_its_list = isinstance(block, Items | Table) and found and isinstance(found[-1], Paragraph)
        if is_open and not (isinstance(found[-1], Heading) or is_its_list or isinstance(parts[0], Heading)):
            found.append(Heading("", QUESTION_LEVEL))
            is_open = False
        found += parts
        is_open = next(
            (each.level == QUESTION_LEVEL and each.text != "" for each in reversed(parts) if isinstance(each, Heading)),
            is_open,
        )
    return found


def _split(block: Block) -> Iterator[Block]:
    if isinstance(block, Heading):
        yield replace(block, text=_QUESTION_MARK.sub("", block.text)) if block.text.endswith("?") else block
        return
    if isinstance(block, Table):
        rows = [filled for row in block.rows if (filled := [*filter(None, row)])]
        rows = rows[bool(rows) and not rows[0][0].endswith("?") :]
        is_an_faq = rows and all(len(row) == 2 and row[0].endswith("?") for row in rows)
        lines = [cell for row in rows for cell in row] if is_an_faq else []
    else:
        lines = [
            line for text in (block.items if isinstance(block, Items) else [block.text]) for line in text.split("\n")
        ]
    if not isinstance(block, Paragraph) and not any(_opening_question(line)[0] for line in lines):
        yield block
        return
    run: list[str] = []
    for line in lines:
        question, answer = _opening_question(line)
        if question:
            yield from [Paragraph("\n".join(run), page=block.page, place=block.place)] if run else []
            yield Heading(question, QUESTION_LEVEL, page=block.page, place=block.place)
            run = []
        run += filter(None, [_ANSWER_MARK.sub("", answer)])
    if run or not any(lines):
        yield Paragraph("\n".join(run), page=block.page, place=block.place)


def _opening_question(line: str) -> tuple[str, str]:
    bare = _QUESTION_MARK.sub("", line)
    if bare.endswith("?") and len(bare) <= _MAX_QUESTION:
        return bare, ""
    first, *rest = split_sentences(bare) or [""]
    return (first, " ".join(rest)) if first.endswith("?") and len(first) <= _MAX_QUESTION else ("", line)
