"""The search of documents, on questions that people wrote: `python -m benchmarks.search [--tuning]`.

Every second question was used for tuning, and only `--tuning` asks those.
"""

import argparse
import asyncio
import csv
import json
import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from backend.answering.quoting import first_part
from backend.documents.__main__ import read
from backend.documents.index import ENGINE
from backend.documents.passages import worded
from backend.documents.search import Library, texts_to_embed
from backend.helper.encoder import embed_passages
from backend.worker.retriever import Retriever
from harness.samples import SHARED

PEOPLE = SHARED / "data" / "people"


def library_of(retriever, file):
    async def retrieve(job):
        return np.array(retriever.answer(job), np.float32)

    passages = read(file).passages
    vectors = asyncio.run(embed_passages(texts := tuple(texts_to_embed(passages))))
    return Library(retrieve, passages, dict(zip(texts, vectors, strict=True)), {})


def said(library, question):
    return first_part(asyncio.run(library.search(question)).passages)


def plain(text):
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def measure_shoppers(retriever, half):
    """Each product's lines are a document of their own, under the product's name."""
    grades = {True: [], False: []}  # of the best line that was said, or None
    with tempfile.TemporaryDirectory() as folder:
        for product in map(json.loads, (PEOPLE / "shoppers.jsonl").read_text().splitlines()[half::2]):
            lines = "\n\n".join(line for line, _ in product["lines"])
            (file := Path(folder, "product.md")).write_text(f"# {product['title']}\n\n{lines}")
            answer = said(library_of(retriever, file), product["question"])
            found = [grade for each in answer for line, grade in product["lines"] if plain(each.own) in plain(line)]
            grades[product["covered"]].append(max(found, default=0) if answer else None)
    covered, others = grades[True], grades[False]
    print(f"Shoppers' questions that the lines answer: {covered.count(2)} of {len(covered)} right")
    print(f"The others: {others.count(None)} of {len(others)} declined")
    share = (covered.count(0) / len(covered) + others.count(0) / len(others)) / 2
    print(f"Beside the point: {covered.count(0)} and {others.count(0)}, or {share:.0%} with as many of each kind")


def measure_manual(retriever, half):
    started = time.process_time()
    library = library_of(retriever, PEOPLE / "tv-manual.md")
    print(f"The manual: {len(library.passages)} passages, indexed in {time.process_time() - started:.0f} CPU-seconds")
    with (PEOPLE / "tv-questions.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[half::2]
    in_the_section, whole, seconds = 0, 0, []
    for row in rows:
        started = time.monotonic()
        answer = said(library, row["question"])
        seconds.append(time.monotonic() - started)
        in_the_section += any(each.section.endswith(row["section"]) for each in answer)
        marked, text = plain(row["answer"]).split(), f" {plain(worded(answer))} "
        threes = (range(at, at + 3) for at in range(len(marked) - 2) if f" {' '.join(marked[at : at + 3])} " in text)
        whole += len({at for each in threes for at in each}) >= min(30, len(marked) / 2)
    print(f"The right section: {in_the_section} of {len(rows)}. Half of the marked answer, or 30 words of it: {whole}")
    print(f"A search takes {1000 * statistics.median(seconds):.0f} ms, and at most {1000 * max(seconds):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    retriever, half = Retriever(ENGINE, lambda *_: None), int(not parser.parse_args().tuning)
    measure_shoppers(retriever, half)
    measure_manual(retriever, half)


if __name__ == "__main__":
    main()
