"""Answers from documents, read by cpu-large's model and quoted: `python -m benchmarks.reading [PART ...]`.

The parts are sheets, tuning, files, help, wait and copying. It needs 16 GB, and prints every reply.
"""

import asyncio
import csv
import json
import re
import statistics
import sys
import tempfile
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import httpx

from backend.config.profile import load_profile
from backend.documents.files import read_documents
from backend.documents.sheet import as_a_sheet
from backend.gate.reading import reading_prompt
from backend.showcase.question_files import MUST_DECLINE, Question, read_questions
from benchmarks.llama_cpp import converted, llama_server
from benchmarks.load import client_for, record, spoken, take_turn
from harness.documents import DOCUMENTS
from harness.samples import SHARED
from harness.servers import ROOT, running_app, wait_until, write_profile

KEY = "benchmark-operator"
SET_ASIDE = [DOCUMENTS / f"{name}.md" for name in ("climbing", "printer", "mower")] + [
    SHARED / "data/documents/kettle.md"
]
TUNED_ON = [
    DOCUMENTS / "coffee.md",
    DOCUMENTS / "payroll.md",
    DOCUMENTS / "projector.txt",
    ROOT / "examples/bike/facts.md",
]
PLAIN = [
    f"{start} {topic}?"
    for start, topics in {
        "Why do we need": "sleep salt",
        "How do they make": "glass paper cheese",
        "What causes": "rain tides thunder",
    }.items()
    for topic in topics.split()
]


def questions_on(sheet):
    return read_questions(sheet.with_name("questions.tsv") if sheet.stem == "facts" else sheet.with_suffix(".tsv"))


class Booth:
    def __init__(self, app):
        self.app = app
        self._console = httpx.Client(base_url=f"{app.url}/console", headers={"X-API-Key": KEY}, timeout=900)

    def show(self, name, data, answers):
        """Makes one document the only one, and waits until the booth answers in that way."""
        for each in self._console.get("/documents").json()["documents"]:
            self._console.delete(f"/documents/{each['name']}").raise_for_status()
        self._console.put(f"/documents/{name}", content=data).raise_for_status()

        def why():
            state = self._console.get("/documents").json()
            return state["answers"] == answers and state["why"]

        print(f"\n{name}: {wait_until(why, 300, 'the way of answering')}")

    async def ask(self, client, questions):
        """Returns the last reply of a conversation, and what the booth says of it."""
        messages = []
        for question in questions:
            messages.append({"role": "user", "content": question})
            response = await client.post("/v1/chat/completions", json={"model": "showcase", "messages": messages})
            messages.append((body := response.raise_for_status().json())["choices"][0]["message"])
        return messages[-1]["content"], body["omnibooth"]


@contextmanager
def running_booth(folder, answers):
    engines = load_profile("cpu-large").engines
    names = ("parakeet", "whisper", "piper", "granite") if answers != "quote" else ("smollm",)
    profile = write_profile(folder, **{name: engines[name].model_dump(exclude_unset=True) for name in names})
    (showcase := folder / f"{answers}.toml").write_text(f"answers = '{answers}'")
    with running_app(profile, folder / answers, "--showcase", showcase, "--operator-key", KEY) as app:
        yield Booth(app)


async def all_of(booth, client, conversations):
    at_once = asyncio.Semaphore(3)  # more would count as one greedy visitor

    async def one(questions):
        async with at_once:
            return await booth.ask(client, questions)

    return await asyncio.gather(*map(one, conversations))


def print_scores(marks):
    right, declined = (f"{sum(marks[kind])} of {len(marks[kind])}" for kind in (True, False))
    print(f"Covered, and right: {right}. Not covered, and declined: {declined}", flush=True)


async def score_sheets(booth, client, answers, files):
    for sheet in filter(Path.exists, files):
        booth.show(sheet.name, sheet.read_bytes(), answers)
        asked, marks = questions_on(sheet), {True: [], False: []}
        replies = await all_of(booth, client, [each.text.split(" > ") for each in asked])
        for question, (text, extras) in zip(asked, replies, strict=True):
            is_right = question.is_met_by(text, extras["answered_by"] == "declined")
            marks[question.expected != MUST_DECLINE].append(is_right)
            print(f"  {'' if is_right else 'MISS '}{question.text} -> {text}")
        print_scores(marks)


async def score_help(booth, client, answers):
    """Every third conversation's last two questions. The last is right if a source is on a marked page."""
    pages, talks = (
        [*map(json.loads, (SHARED / f"data/people/help-{name}.jsonl").read_text().splitlines())]
        for name in ("pages", "conversations")
    )
    talks = talks[::3]
    plain = {page["id"]: re.sub(r"\W", "", re.sub(r"\]\([^)]*\)|<[^>]*>", "", page["text"])) for page in pages}
    booth.show(
        "help.md", "\n\n".join(f"# Page {at}\n\n{page['text']}" for at, page in enumerate(pages)).encode(), answers
    )
    marks = {True: [], False: []}
    for talk, (text, extras) in zip(
        talks, await all_of(booth, client, [each["questions"][-2:] for each in talks]), strict=True
    ):
        said = [re.sub(r"\W", "", source["text"])[-40:] for source in extras["sources"]]
        is_right = any(each in plain[page] for each in said for page in talk["pages"]) if talk["covered"] else not said
        marks[talk["covered"]].append(is_right)
        label = ("" if is_right else "MISS ") + ("" if talk["covered"] else "(not covered) ")
        print(f"  {label}{talk['questions'][-1]} -> {text[:200]}")
    print_scores(marks)


async def score_files(booth, client, answers):
    """Files that hide text or have awkward tables. A model words an answer its own way, so only its figures count."""
    folder, marks, false = SHARED / "data/office-documents", {True: [], False: []}, 0
    rows = list(csv.DictReader((folder / "questions.tsv").read_text().splitlines(), delimiter="\t"))
    for name, its in groupby(rows, lambda row: row["file"]):
        booth.show(name, (folder / name).read_bytes(), answers)
        for row in its:
            text, extras = await booth.ask(client, [row["question"]])
            wanted = "|".join(re.sub(r"^[A-Za-z ]+ (?=£|\d|no$)", "", each) for each in row["answer"].split("|"))
            is_right = Question(row["question"], wanted).is_met_by(text, extras["answered_by"] == "declined")
            false += bool(row["never"]) and row["never"] in text
            marks[row["answer"] != MUST_DECLINE].append(is_right)
            print(f"  {'' if is_right else 'MISS '}{row['question']} -> {text}")
    print_scores(marks)
    print(f"Hidden or false: {false}")


async def wait(booth, client):
    """First sound for a spoken question on a two-page sheet, and for a plain one to the same model, by turns."""
    sheet = SET_ASIDE[1]
    booth.show(sheet.name, sheet.read_bytes(), "compose")
    covered = [
        each.text
        for each in questions_on(sheet)
        if each.expected != MUST_DECLINE and each.text.isascii() and ">" not in each.text
    ]
    system, pairs = [{"role": "system", "content": "Answer in one to three short sentences."}], []
    for plain, asked in zip(PLAIN, covered, strict=False):
        plain, asked = [spoken(await record(client, each)) for each in (plain, asked)]
        turns = await take_turn(client, system + plain, max_tokens=24), await take_turn(client, asked, model="showcase")
        pairs.append([each.first_sound for each in turns])
    usual, measured = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"First sound: {measured:.2f} s, and {usual:.2f} s for a plain question, {measured / usual:.2f}x as long",
        flush=True,
    )


async def copying(booth, client):
    """Words a second from the question to the end of the reply, with the sheet cached. Ours includes the checks."""
    sheet = SET_ASIDE[1]
    booth.show(sheet.name, sheet.read_bytes(), "compose")
    system = {"role": "system", "content": reading_prompt(as_a_sheet(read_documents((sheet,)).passages[0]))}
    covered = [each.text for each in questions_on(sheet) if each.expected != MUST_DECLINE and ">" not in each.text]
    async with llama_server("--model", converted("granite"), "--parallel", 1, "--ctx-size", 4096) as peer:
        await take_turn(peer, [system, {"role": "user", "content": "Hello."}], None, max_tokens=1)
        pairs = [
            (await take_turn(client, [asked], None, model="showcase"), await take_turn(peer, [system, asked], None))
            for asked in ({"role": "user", "content": each} for each in covered[-10:])
        ]
    ours, theirs = (
        sum(len(turn.text.split()) for turn in turns) / sum(turn.done for turn in turns)
        for turns in zip(*pairs, strict=True)
    )
    print(f"Words a second: {ours:.1f}, llama-server {theirs:.1f}, {ours / theirs:.2f}x", flush=True)


async def main(folder, parts):
    for setting, its in (
        ("auto", [each for each in parts if each != "help"]),
        ("compose", [each for each in parts if each == "help"]),  # which "auto" quotes on two cores
        ("quote", [each for each in parts if each not in ("wait", "copying")]),
    ):
        if not its:
            continue
        answers = "quote" if setting == "quote" else "compose"
        with running_booth(folder, setting) as booth:
            async with client_for(booth.app.url) as client:
                for part in its:
                    if part in ("sheets", "tuning"):
                        await score_sheets(booth, client, answers, SET_ASIDE if part == "sheets" else TUNED_ON)
                    elif part in ("help", "files"):
                        await (score_help if part == "help" else score_files)(booth, client, answers)
                    else:
                        await {"wait": wait, "copying": copying}[part](booth, client)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), sys.argv[1:] or ["sheets", "files", "help", "wait", "copying"]))
