"""Plain questions to each chat model, and what int8 costs the larger: python -m benchmarks.answers. It needs 16 GB."""

import asyncio
import csv
import tempfile
import time
from pathlib import Path

import psutil

from backend.config.profile import load_profile
from benchmarks.accuracy import is_right
from benchmarks.load import client_for, take_turn
from harness.servers import running_app, write_profile

SYSTEM = {"role": "system", "content": "You are a helpful assistant. Answer in one short sentence."}
RUNS = (("smollm", True), ("smollm-large", True), ("smollm-large", True), ("smollm-large", False))  # int8 starts twice


async def main(folder: str, rows: list[dict[str, str]]) -> None:
    for name, int8 in RUNS:
        keys = load_profile("cpu-large").engines[name].model_dump(exclude_unset=True) | {"int8": int8}
        began = time.perf_counter()
        with running_app(write_profile(folder, chat=keys), folder) as app:
            start = time.perf_counter() - began
            status = Path(f"/proc/{app.engine_process('chat').pid}/status").read_text() if psutil.LINUX else ""  # noqa: ASYNC240
            peak = next((" ".join(line.split()[1:]) for line in status.splitlines() if "VmHWM" in line), "unknown")
            answers = []
            async with client_for(app.url) as client:
                for first in range(0, len(rows), 20):
                    asked = ([SYSTEM, {"role": "user", "content": row["question"]}] for row in rows[first : first + 20])
                    answers += await asyncio.gather(*(take_turn(client, each, None, max_tokens=24) for each in asked))
        missed = [turn.text for turn, row in zip(answers, rows, strict=True) if not is_right(turn.text, row["answer"])]
        print(f"{name} in {'int8' if int8 else 'float32'}: {len(rows) - len(missed)} of {len(rows)} right")
        print(f"  ready in {start:.0f} s, at a peak of {peak}", *missed, sep="\n  ", flush=True)


if __name__ == "__main__":
    with Path(__file__).with_name("plain_questions.tsv").open() as file, tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch, list(csv.DictReader(file, delimiter="\t"))))
