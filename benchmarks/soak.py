"""Mixed turns from many visitors, with bad files, cancellations, kills and a greedy client."""

import random
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from backend.errors import EngineDown
from harness.asking import answer, as_wav, ask, ask_aloud, clip, image, say, transcribe, words
from harness.crowds import LONG_TEXT, all_at_once, heavy_bodies, long_requests, silent_lines, watching_memory
from harness.page_client import page_turn
from harness.realtime_client import open_line
from harness.samples import example, median_pitch
from harness.servers import App, running_app, wait_until

CLIPS = {"capital.flac": "france", "sky.flac": "sky", "bridge.flac": "bridge", "colour.flac": "house"}
ANIMALS = ("fox", "owl", "bear", "whale", "frog", "horse")
_MIDDLE_PITCH = 155  # John is below it, and LJ Speech above
# Rows in smollm's batches for one turn of every kind. About 25 are usual, and a story that runs on adds one a token.
_MOST_ROWS_A_ROUND = 70


def metric(app: App, name: str, **labels: str) -> float:
    families = text_string_to_metric_families(httpx.get(f"{app.url}/metrics", timeout=60).text)
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def shared_batches(app: App, engine: str) -> float:
    """How many rows have joined another request's batch."""
    rows, batches = (metric(app, f"omnibooth_batch_size_{part}", engine=engine) for part in ("sum", "count"))
    return rows - batches


@dataclass
class Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    megabytes: list[float] = field(default_factory=list)
    ran_on: list[str] = field(default_factory=list)  # signs that a cancelled turn was not stopped


class Soak:
    def __init__(self, app: App) -> None:
        self.app, self.client, self.report = app, app.client(), Report()
        self._killing = threading.Lock()
        # What each question gets when it is alone. Any other words would be somebody else's.
        self._answers = {animal: answer(self.client, f"Describe a {animal}.", max_tokens=8) for animal in ANIMALS}
        self._about_the_house = answer(self.client, image("house.png"), "What color is the house?", max_tokens=6)

    def run(self, turns: int, visitors: int, kills: list[str]) -> Report:
        victims = {(index + 1) * turns // (len(kills) + 1): name for index, name in enumerate(kills)}
        before = self._counters()
        with ThreadPoolExecutor(visitors) as pool:
            for outcome in pool.map(lambda number: self._turn(number, victims.get(number)), range(turns)):
                self.report.outcomes[outcome] += 1
        self.app.wait_until_ready()
        self._check_cancellations(before)
        return self.report

    def beside_the_greedy(self, turns: int, heavy: int) -> Report:
        """The same turns, beside a client that fills the room and the lines, and sends `heavy` of each large body."""
        app, bodies = self.app, list(heavy_bodies().values()) * heavy
        with watching_memory(app.process.pid) as memory, silent_lines(app.url, 64), ThreadPoolExecutor(4) as pool:
            uploads = pool.submit(all_at_once, app.url, bodies)
            with long_requests(app.url, 64, input=LONG_TEXT, stream=True):
                wait_until(lambda: metric(app, "omnibooth_turns_running") >= 64, what="a full room")
                self.report.outcomes.update(pool.map(self._turn, range(turns)))
                with open_line(app) as line:
                    line.add("Name a colour.")
                    line.send("response.create", response={"max_output_tokens": 4})
                    self.report.outcomes["hands-free" if line.answer() else "WRONG hands-free"] += 1
            if set(statuses := uploads.result()) - {200, 400, 429} or not statuses[200]:
                self.report.outcomes[f"FAILED large bodies {statuses}"] += 1
        if memory.growth > 1000:
            self.report.outcomes[f"GREW by {memory.growth:.0f} MB"] += 1
        wait_until(lambda: not metric(app, "omnibooth_turns_running"), what="the greedy client's turns to end")
        wait_until(lambda: memory.kept() < 200, what="the memory to be given back")
        return self.report

    def _counters(self) -> Counter[str]:
        return Counter(
            cancelled=int(metric(self.app, "omnibooth_turns_total", outcome="cancelled")),
            failed=int(metric(self.app, "omnibooth_turns_total", outcome=EngineDown.code)),
            rows=int(metric(self.app, "omnibooth_batch_size_sum", engine="smollm")),
            restarts=int(metric(self.app, "omnibooth_engine_restarts_total", engine="smollm")),
        )

    def _check_cancellations(self, before: Counter[str]) -> None:
        """Check that cancelled turns ended in the app and in the engine, by counts and not by the clock."""
        self.cancelled(random.Random())  # one more, which cannot have reached its own end before the checks
        sent, ran_on = self.report.outcomes["cancelled"] + 1, self.report.ran_on
        for gauge in ("omnibooth_turns_running", "omnibooth_engine_requests"):
            wait_until(lambda gauge=gauge: not metric(self.app, gauge), 300, f"{gauge} to reach 0")

        shared = shared_batches(self.app, "smollm")
        answer(self.client, "Describe snow.", max_tokens=16)
        if (shared := shared_batches(self.app, "smollm") - shared) > 2:  # a step or two may have been under way
            ran_on.append(f"a turn in the empty room shared {shared:.0f} batches")

        after = self._counters()
        added = after - before
        # A kill may end a turn just before its visitor does. It also sets the engine's counters to zero.
        recorded = added["cancelled"] + (added["failed"] if added["restarts"] else 0)
        rows = after["rows"] if added["restarts"] else added["rows"]
        if recorded < sent:
            ran_on.append(f"{sent} turns were cancelled, and the app recorded {added['cancelled']}")
        if rows > _MOST_ROWS_A_ROUND * sent:
            ran_on.append(f"the engine ran {rows} rows in a soak with {sent} cancelled turns")

    def _turn(self, number: int, victim: str | None = None) -> str:
        if victim:
            with self._killing:
                self.app.wait_until_ready()
                self.app.engine_process(victim).kill()
        self.report.megabytes.append(psutil.Process(self.app.process.pid).memory_info().rss / 2**20)
        kinds = [
            self.spoken,
            self.on_the_page,
            self.typed,
            self.listen,
            self.speak,
            self.picture,
            self.bad,
            self.cancelled,
        ]
        kind = kinds[number % len(kinds)]
        try:
            return kind.__name__ if kind(random.Random(number)) else f"WRONG {kind.__name__}"
        except openai.APITimeoutError:
            return "HUNG"
        except openai.APIError as error:
            return "ended by a kill" if "stopped in the middle" in str(error) else f"FAILED {error}"

    def spoken(self, dice: random.Random) -> bool:
        name = dice.choice(list(CLIPS))
        turn = ask_aloud(self.client, clip(name), max_tokens=8)
        return CLIPS[name] in words(turn.heard) and words(turn.transcript) == words(turn.text)

    def on_the_page(self, _: random.Random) -> bool:
        turn = page_turn(self.app.url, "", clip=example("capital.flac").read_bytes(), voice="ljspeech")
        if turn.outcome == "failed":
            return "stopped in the middle" in turn.shown[-1]
        return bool(turn.outcome == "done" and "Paris" in turn.text and turn.has_sound)

    def typed(self, dice: random.Random) -> bool:
        animal = dice.choice(ANIMALS)
        return bool(answer(self.client, f"Describe a {animal}.", max_tokens=8) == self._answers[animal])

    def listen(self, dice: random.Random) -> bool:
        name = dice.choice(list(CLIPS))
        return CLIPS[name] in words(transcribe(self.client, example(name).read_bytes()))

    def speak(self, dice: random.Random) -> bool:
        voice = dice.choice(["john", "ljspeech"])
        pcm = say(self.client, "We all know a lovely lemon.", voice, "pcm")
        return bool((median_pitch(as_wav(pcm)) < _MIDDLE_PITCH) == (voice == "john"))

    def picture(self, _: random.Random) -> bool:
        return bool(
            answer(self.client, image("house.png"), "What color is the house?", max_tokens=6) == self._about_the_house
        )

    def bad(self, dice: random.Random) -> bool:
        with suppress(openai.BadRequestError):
            return not answer(self.client, dice.choice([clip, image])(dice.randbytes(5000)))
        return True

    def cancelled(self, _: random.Random) -> bool:
        with ask(self.client, "Write a very long story.", stream=True, max_tokens=2000) as stream:
            return any(chunk.choices[0].delta.content for chunk in stream)  # leaves at the first word


def main(folder: Path) -> int:
    (temporary := folder / "tmp").mkdir()
    with running_app("cpu", folder / "data", env={"TMPDIR": str(temporary)}) as app:
        (soak := Soak(app)).run(500, 32, ["whisper", "smollm", "piper", "smolvlm"])
        report = soak.beside_the_greedy(48, heavy=5)
        children = app.children()
    wait_until(lambda: not any(child.is_running() for child in children), what="the engines to end")
    left = [path for path in temporary.rglob("*") if path.is_file()]
    print(dict(report.outcomes))
    print("Cancellations:", "; ".join(report.ran_on) or "all left the engine")
    print("The web process, every 50 turns (MB):", [round(size) for size in report.megabytes[49::50]])
    print(f"At most {max(report.megabytes):.0f} MB. No process is left, and these temporary files: {left}")
    return int(bool(left or report.ran_on) or any(outcome[0].isupper() for outcome in report.outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
