"""Mixed turns from many visitors, with bad files, cancellations and engine kills: python -m benchmarks.soak."""

import random
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import openai
import psutil

from backend.media.data_urls import to_base64
from harness.asking import answer, as_wav, ask, ask_aloud, clip, image, say, transcribe, words
from harness.page_client import page_turn
from harness.samples import example, median_pitch
from harness.servers import App, running_app, wait_until

CLIPS = {"capital.flac": "france", "sky.flac": "sky", "bridge.flac": "bridge", "colour.flac": "house"}
ANIMALS = ("fox", "owl", "bear", "whale", "frog", "horse")
_MIDDLE_PITCH = 155  # John is below it, and LJ Speech above


@dataclass
class Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    megabytes: list[float] = field(default_factory=list)


class Soak:
    def __init__(self, app: App) -> None:
        self.app, self.client, self.report = app, app.client(), Report()
        self._killing = threading.Lock()
        # What each question gets when it is alone. Any other words would be somebody else's.
        self._answers = {animal: answer(self.client, f"Describe a {animal}.", max_tokens=8) for animal in ANIMALS}
        self._about_the_house = answer(self.client, image("house.png"), "What color is the house?", max_tokens=6)

    def run(self, turns: int, visitors: int, kills: list[str]) -> Report:
        victims = {(index + 1) * turns // (len(kills) + 1): name for index, name in enumerate(kills)}
        with ThreadPoolExecutor(visitors) as pool:
            for outcome in pool.map(lambda number: self._turn(number, victims.get(number)), range(turns)):
                self.report.outcomes[outcome] += 1
        self.app.wait_until_ready()
        return self.report

    def _turn(self, number: int, victim: str | None) -> str:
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
        events = page_turn(self.app.url, "", clip=to_base64(example("capital.flac").read_bytes()), voice="ljspeech")
        text = "".join(event["delta"] for event in events if event["type"] == "text")
        return "stopped in the middle" in str(events[-1]) or ("Paris" in text and events[-1]["type"] == "timings")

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
            return bool(next(stream))


def main(folder: Path) -> int:
    (temporary := folder / "tmp").mkdir()
    with running_app("cpu", folder / "data", env={"TMPDIR": str(temporary)}) as app:
        report = Soak(app).run(500, 32, ["whisper", "smollm", "piper", "smolvlm"])
        children = app.children()
    wait_until(lambda: not any(child.is_running() for child in children), what="the engines to end")
    left = [path for path in temporary.rglob("*") if path.is_file()]
    print(dict(report.outcomes))
    print("The web process, every 50 turns (MB):", [round(size) for size in report.megabytes[49::50]])
    print(f"At most {max(report.megabytes):.0f} MB. No process is left, and these temporary files: {left}")
    return int(bool(left) or any(outcome[0].isupper() for outcome in report.outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
