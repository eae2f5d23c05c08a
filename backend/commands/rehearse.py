"""omnibooth rehearse: puts the owner's questions to the showcase, and scores the answers."""

import csv
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

from backend.api.serving import check_data_dir
from backend.booth import Booth
from backend.commands.auto_profile import choose_profile
from backend.commands.doctor.turns import Outcome, run_turn
from backend.commands.download import until_settled
from backend.config.hardware import find_card
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.engines.fleet import Fleet
from backend.errors import BoothError, SetupError
from backend.gate.requests import ChatRequest, Message
from backend.text.files import decode_text
from backend.voices.catalogue import default_reference

MUST_DECLINE = "-"
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class Question:
    text: str
    expected: str = ""  # accepted words split by "|", or MUST_DECLINE. Empty is not scored

    def is_met_by(self, answer: str, declined: bool) -> bool:
        if declined or self.expected == MUST_DECLINE:
            return declined and self.expected == MUST_DECLINE
        accepted = (re.escape(words.strip()) for words in self.expected.split("|") if words.strip())
        # "79" is in neither "179" nor "79.5".
        return any(re.search(rf"(?i)(?<!\w)(?<!\d[.,]){words}(?!\w|[.,]\d)", answer) for words in accepted)


async def rehearse(settings: Settings, questions: Path) -> bool:
    """Asks and scores every question, and returns whether none was missed."""
    asked, showcase = read_questions(questions), load_showcase(settings.showcase)
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    only_quotes = showcase.documents and showcase.answers == "quote"
    needed = {name: spec for name, spec in profile.engines.items() if spec.role == "respond" and not only_quotes}
    fleet = Fleet(replace(profile, engines=needed), settings, card, default_reference())
    unlimited = settings.model_copy(update={"public_turns_a_minute": 10**6})
    booth = Booth(unlimited, fleet, showcase.model_copy(update={"keep_log": False}))
    async with booth.running():
        await until_settled(fleet)
        if failures := await booth.loader.prepared():
            raise SetupError(" ".join(failures))
        for warning in booth.loader.warnings():
            print(f"{warning}\n")
        marks = [await _ask(booth, question) for question in asked]
    for title, declining in (("Answered rightly", False), ("Declined rightly", True)):
        kind = [
            mark
            for q, mark in zip(asked, marks, strict=True)
            if q.expected and (q.expected == MUST_DECLINE) == declining
        ]
        if kind:
            print(f"{title}: {sum(kind)} of {len(kind)}.")
    return all(marks)


def read_questions(file: Path) -> list[Question]:
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise SetupError("it is over 1 MB. Split it")
        text = decode_text(file.read_bytes())
        heading = text.lstrip().partition("\n")[0]
        if file.suffix.lower() in (".csv", ".tsv") or heading.lower().startswith("question\t"):
            delimiter = max(
                "\t;," if file.suffix.lower() == ".csv" else "\t", key=lambda mark: (heading.count(mark), mark == ",")
            )
            rows = [
                row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if "".join(row).strip()
            ]
        else:
            rows = [[line] for line in text.splitlines() if line.strip()]
    except (OSError, csv.Error, SetupError) as error:
        raise SetupError(f"{file} cannot be read: {getattr(error, 'strerror', error)}.") from error
    names = [name.strip().lower().removesuffix("s") for name in rows[0]] if rows else []
    if len(names) > 1 and "question" not in names:
        raise SetupError(f'{file} has several columns. Name them "question" and "answer" in its first line.')
    if len(names) > 1 and "answer" not in names:
        print(f'{file} has no column named "answer", so nothing is scored.\n')
    records = (
        [dict(zip(names, row, strict=False)) for row in rows[1:]]
        if "question" in names
        else [{"question": row[0]} for row in rows]
    )
    questions = [Question(each.get("question", "").strip(), each.get("answer", "").strip()) for each in records]
    if not questions:
        raise SetupError(f"{file} has no questions. Write one on each line.")
    return questions


async def _ask(booth: Booth, question: Question) -> bool:
    """Asks one question, with no history."""
    try:
        request = ChatRequest((Message("user", question.text),), as_showcase=True)
        outcome: Outcome = await run_turn(booth.turns.chat(request, "rehearsal"))
    except BoothError as error:
        print(f"FAIL  {question.text}\n      {error.message}\n", flush=True)
        return False
    is_right = not question.expected or question.is_met_by(outcome.text, outcome.verdict.declined)
    sources = "; ".join(dict.fromkeys(source.label for source in outcome.verdict.sources))
    facts = [sources or ("declined" if outcome.verdict.declined else "no source"), f"{outcome.seconds:.2f} s"]
    facts += (
        [] if is_right else ["expected " + ("a decline" if question.expected == MUST_DECLINE else question.expected)]
    )
    mark = "" if not question.expected else "ok" if is_right else "MISS"
    print(f"{mark:6}{question.text}\n      {' '.join(outcome.text.split())}\n      ({' · '.join(facts)})\n", flush=True)
    return is_right
