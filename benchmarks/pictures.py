"""How well and how soon the booth reads pictures: `python -m benchmarks.pictures [--url URL] [--tuning]`.

Every second receipt was used for tuning, and only `--tuning` asks about those, and prints every miss.
"""

import argparse
import re
import statistics
import time
from pathlib import Path

from dateutil import parser as dates
from openai import OpenAI

from backend.media.data_urls import to_data_url
from benchmarks.accuracy import DEFAULT_DATA, app_url, is_right, read_table

TOTALS = ("What is the total?", "How much did I pay in total?", "What is the total amount on this receipt?")
DATES = ("What is the date on it?", "What is the date on this receipt?", "When was this bought?")


def ask(client: OpenAI, model: str, path: str, question: str) -> tuple[str, float]:
    """Returns the answer, and the seconds to its first word."""
    url = to_data_url(Path(path).read_bytes(), "image/jpeg")
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    started, first, answer = time.monotonic(), 0.0, ""
    messages = [{"role": "user", "content": content}]
    for chunk in client.chat.completions.create(
        model=model, messages=messages, temperature=0, max_tokens=64, stream=True
    ):
        answer += (chunk.choices and chunk.choices[0].delta.content) or ""
        first = first or (time.monotonic() - started if answer else 0)
    return answer, first


def has_the_total(answer: str, total: str) -> bool:
    return bool(re.search(rf"(?<![\d.]){re.escape(re.sub(r'[^0-9.]', '', total))}(?!\d)", answer))


def has_the_date(answer: str, date: str) -> bool:
    """As it is printed, whatever stands between its parts, or with the month's name."""
    day = dates.parse(date, dayfirst=not re.match(r"\d{4}", date))
    as_printed = r"\W?".join(re.findall(r"\w+", date))
    return bool(re.search(rf"(?i){as_printed}|{day:%B} 0?{day.day}\b|\b0?{day.day}(th)? {day:%b}", answer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a running app; without it, one is started on the cpu profile")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--model", default="showcase")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    asked = []  # the kind, the picture, the question, and the check of its answer
    for at, row in enumerate(read_table(options.data / "receipts" / "answers.tsv")[not options.tuning :: 2]):
        asked += [("Receipts", row["path"], TOTALS[at % 3], has_the_total, row["total"])]
        asked += [("Receipts", row["path"], DATES[at % 3], has_the_date, row["date"])]
    for row in read_table(options.data / "images" / "questions.tsv"):
        kind = {"photo": "Photos", "drawing": "Photos", "chart": "Charts"}.get(row["file"].split("-")[0], "Documents")
        asked += [(kind, row["path"], row["question"], is_right, row["accepted_answers"])] * ("exif" not in row["file"])

    results: dict[str, list[tuple[bool, bool, float, bool]]] = {}
    with app_url(options.url) as url:
        client, seen = OpenAI(base_url=f"{url}/v1", api_key="benchmark", max_retries=0), set()
        for kind, path, question, check, right in asked:
            answer, seconds = ask(client, options.model, path, question)
            results.setdefault(kind, []).append((check(answer, right), "can't find" in answer, seconds, path in seen))
            seen.add(path)
            if options.tuning and not check(answer, right):
                print(f"{Path(path).name}: {question} ({right}) {answer!r}")
    print("| Pictures | Right | Declined | First word, median | Slowest | On a follow-up |")
    for kind, rows in results.items():
        new, again = ([seconds for *_, seconds, was_seen in rows if was_seen == it] for it in (False, True))
        times = " | ".join(f"{each:.2f} s" for each in (statistics.median(new), max(new), statistics.median(again)))
        print(f"| {kind} | {sum(row[0] for row in rows)} of {len(rows)} | {sum(row[1] for row in rows)} | {times} |")


if __name__ == "__main__":
    main()
