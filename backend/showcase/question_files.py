"""Reads a file of questions to rehearse, as an editor, a spreadsheet or a chat window gives it, and scores answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backend.errors import SetupError
from backend.text.files import decode_text, delimited_rows
from backend.text.terms import FIGURE, value_of

MUST_DECLINE = "-"
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class Question:
    text: str
    expected: str = ""  # accepted words split by "|", or MUST_DECLINE. Empty is not scored
    picture: Path | None = None
    clip: Path | None = None

    def is_met_by(self, answer: str, declined: bool) -> bool:
        if declined or self.expected == MUST_DECLINE:
            return declined and self.expected == MUST_DECLINE
        accepted = [_with_plain_figures(words.strip()) for words in self.expected.split("|") if words.strip()]
        answer = _with_plain_figures(answer)
        # "79" is in neither "179" nor "79.5".
        return any(re.search(rf"(?i)(?<!\w)(?<!\d[.,]){re.escape(each)}(?!\w|[.,]\d)", answer) for each in accepted)


def _with_plain_figures(text: str) -> str:
    """Writes each figure one way, so that "1,299.00" is "1299"."""
    return FIGURE.sub(lambda figure: f"{value_of(figure[0]).normalize():f}", text)


def read_questions(file: Path, with_media: bool = False) -> list[Question]:
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise SetupError("it is over 1 MB. Split it")
        text = re.sub(r"\A(?:#.*\n|```.*\n|\s*\n)+", "", decode_text(file.read_bytes()))
        text = re.sub(r"(?m)^(?:# [^?\n]*$|#\r?$|```.*)\n?", "", text)  # "# of gears?" is no comment
        suffix = file.suffix.lower()
        if suffix in (".csv", ".tsv") or re.match(r"(?i)\t*(?:question|clip|picture)s?\t", text):
            rows = delimited_rows(text, ",;\t" if suffix == ".csv" else "\t")
        else:
            rows = [[line] for line in text.splitlines()]
    except (OSError, SetupError) as error:
        raise SetupError(f"{file} cannot be read: {getattr(error, 'strerror', error)}.") from error
    rows = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    names = [name.lower().removesuffix("s") for name in rows[0]] if rows else []
    if "question" in names or (len(names) > 1 and {"clip", "picture"} & {*names}):
        names = ["answer" if re.search("answer|expected", name) and "answer" not in names else name for name in names]
        records = [dict(zip(names, row, strict=False)) for row in rows[1:]]
    elif len({at for row in rows for at, cell in enumerate(row) if cell}) > 1:
        raise SetupError(f'{file} has several columns. Name them "question" and "answer" in its first line.')
    else:
        records = [{"question": "".join(row)} for row in rows]
    questions = []
    for record in records:
        media = [
            file.parent / name.replace("\\", "/") if (name := record.get(key)) else None for key in ("picture", "clip")
        ]
        if any(media) and not with_media:
            raise SetupError(f"{file} names pictures or clips, which only omnibooth rehearse can ask. Use that.")
        if record.get("question") or any(media):
            questions.append(Question(record.get("question", ""), record.get("answer", ""), *media))
    if not questions:
        raise SetupError(f"{file} has no questions. Write one on each line.")
    return questions


def scores(questions: Sequence[Question], marks: Sequence[bool]) -> list[str]:
    """Returns a sentence for the questions that should be answered, and one for those that should be declined."""
    kinds: dict[str, list[bool]] = {"Answered rightly": [], "Declined rightly": []}
    for question, mark in zip(questions, marks, strict=True):
        if question.expected:
            kinds["Declined rightly" if question.expected == MUST_DECLINE else "Answered rightly"].append(mark)
    return [f"{title}: {sum(each)} of {len(each)}." for title, each in kinds.items() if each]
