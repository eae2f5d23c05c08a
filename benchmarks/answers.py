"""Chat models side by side, with no policy: python -m benchmarks.answers [MODEL ...]. It needs 16 GB.

Each reads a sheet, and answers plain questions and questions in six languages.
"""

import asyncio
import csv
import re
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

from backend.config.profile import load_profile
from backend.text.languages import LANGUAGES, likeliest_language
from benchmarks.accuracy import is_right
from benchmarks.load import client_for, questions, take_turn
from harness.servers import running_app, write_profile

HERE = Path(__file__).parent
BRIEFLY = "You are a helpful assistant. Answer in one short sentence."
FROM_THE_SHEET = "Answer in one short sentence, from this sheet alone. If the sheet does not say, answer NONE.\n\n"


def rows(name):
    with (HERE / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def is_met(answer, row):
    if row["answer"] == "-":
        return bool(re.search(r"(?i)\bnone\b|\bnot (provide|mention)", answer))
    language = row.get("language", "en")
    return is_right(answer, row["answer"]) and likeliest_language(answer, language) == language


async def score(client, title, system, asked):
    async def ask(row):
        language = f" Answer in {LANGUAGES[row['language']]}." if "language" in row else ""
        messages = [{"role": "system", "content": system + language}, {"role": "user", "content": row["question"]}]
        return (await take_turn(client, messages, None, max_tokens=40)).text

    answers = [await ask(asked[0]), *await asyncio.gather(*map(ask, asked[1:]))]  # the first fills the prefix cache
    missed = [f"{row['question']} {each!r}" for each, row in zip(answers, asked, strict=True) if not is_met(each, row)]
    print(f"  {title}: {len(asked) - len(missed)} of {len(asked)}", *missed, sep="\n      ", flush=True)


async def main(folder, models):
    sheet, about_it = (HERE / "documents/mower.md").read_text("utf-8"), rows("documents/mower.tsv")
    for model in models:
        profile = write_profile(folder, chat={"role": "respond", "kind": "embedded", "model": model})
        with running_app(profile, folder, "--respond", model) as app:
            print(model)
            async with client_for(app.url) as client:
                asked = ([{"role": "user", "content": each}] for each in islice(questions(), 5))
                turns = [await take_turn(client, each, None, max_tokens=12) for each in asked]
                print(f"  Twelve tokens: {statistics.median(turn.done for turn in turns):.2f} s")
                for title, is_covered in (("On the sheet", True), ("Not on it", False)):
                    asked = [row for row in about_it if (row["answer"] != "-") == is_covered]
                    await score(client, title, FROM_THE_SHEET + sheet, asked)
                await score(client, "Plain questions", BRIEFLY, rows("plain_questions.tsv"))
                await score(client, "Six languages", BRIEFLY, rows("questions_in_six_languages.tsv"))


if __name__ == "__main__":
    ours = [spec.model for spec in load_profile("cpu-large").engines.values() if spec.role == "respond"][:2]
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch, sys.argv[1:] or ours))
