"""Hands-free in a hall: `python -m benchmarks.hall [--url URL] [--tuning] [SCENE ...]`.

Seeded mixes of real speech are streamed to /v1/realtime in real time, with `semantic_vad` and in a line each.
Every second speaker was used for tuning, and only `--tuning` has those.
"""

import argparse
import asyncio
import json
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import httpx
import numpy as np
from websockets.asyncio.client import connect

from backend.media.audio import SPEAK_RATE, decode_audio, resample
from benchmarks.accuracy import app_url
from benchmarks.lines import stream
from harness.hall import babble, hesitating, levelled, questions
from harness.samples import RATE, silence

SCENES = ("quiet", "babble", "hesitation", "alone", "murmur", "wait")
STORY = "Tell me a long story about a dragon."
PLAIN = Path(__file__).with_name("plain_questions.tsv")
VOICES = ("ljspeech", "john", "cori")


@dataclass
class Line:
    events: list[tuple[float, dict]] = field(default_factory=list)  # each with the seconds since the sound began

    def of(self, kind: str) -> list[tuple[float, dict]]:
        return [(at, event) for at, event in self.events if event["type"].endswith(kind)]

    @property
    def questions(self) -> int:
        return len(self.of("buffer.committed")) - len(self.of("item.deleted"))

    def first_sound(self, after: float) -> float | None:
        return next((at - after for at, _ in self.of("output_audio.delta") if at > after), None)


async def play(url: str, vad: str, samples: np.ndarray, tokens: int = 16) -> Line:
    line, session = Line(), {"max_output_tokens": tokens, "audio": {"input": {"turn_detection": {"type": vad}}}}
    async with connect(url.replace("http", "ws") + "/v1/realtime", proxy=None, max_queue=None) as socket:
        await socket.send(json.dumps({"type": "session.update", "session": session}))
        sound, began = resample(samples, RATE, SPEAK_RATE), time.perf_counter()

        async def listen() -> None:
            async for message in socket:
                line.events.append((time.perf_counter() - began, json.loads(message)))

        listening = asyncio.create_task(listen())
        await stream(socket, sound)
        listening.cancel()
        with suppress(asyncio.CancelledError):
            await listening
    return line


def said_by_piper(url: str, text: str, voice: str) -> np.ndarray:
    request = {"model": "default", "voice": voice, "input": text, "response_format": "wav"}
    return levelled(decode_audio(httpx.post(f"{url}/v1/audio/speech", json=request, timeout=300).content, 60))


async def in_threes(plays: list) -> list[Line]:
    return [line for at in range(0, len(plays), 3) for line in await asyncio.gather(*plays[at : at + 3])]


async def one_question_each(url: str, vad: str, scene: str, tuning: bool) -> None:
    rng, mixes = np.random.default_rng(0), []
    for question in questions(tuning):
        parts = hesitating(rng, question.samples) if scene == "hesitation" else [question.samples]
        said = np.concatenate([silence(2), *parts, silence(4)])
        mixes.append(said + babble(rng, len(said) / RATE, 15, without=question.speaker) if scene == "babble" else said)
    lines = await in_threes([play(url, vad, mix) for mix in mixes])
    ends = [len(mix) / RATE - 4 for mix in mixes]
    once = sum(line.questions == 1 and line.of("committed")[-1][0] > end for line, end in zip(lines, ends, strict=True))
    early = sum(any(at < end for at, _ in line.of("committed")) for line, end in zip(lines, ends, strict=True))
    never = sum(not line.questions for line in lines)
    print(f"{scene}: one whole question in {once} of {len(lines)}; ended early at first in {early}; never in {never}")


async def babble_alone(url: str, vad: str) -> None:
    rng = np.random.default_rng(0)
    mixes = [babble(rng, 20, below, talkers) for talkers in (3, 5, 8) for below in (15, 20)]
    lines = await asyncio.gather(*(play(url, vad, mix) for mix in mixes))
    starts, turns = (sum(len(line.of(kind)) for line in lines) for kind in ("speech_started", "committed"))
    print(f"babble alone, {len(mixes)} mixes of 20 s: {starts} false starts, {turns} turns")


async def over_a_reply(url: str, vad: str) -> None:
    story = said_by_piper(url, STORY, "ljspeech")
    for words in ("Okay.", "Yeah.", "I see.", "Stop.", "How old is the bridge?"):
        mixes = [np.concatenate([story, silence(5), said_by_piper(url, words, each), silence(3)]) for each in VOICES]
        lines = await in_threes([play(url, vad, mix, 48) for mix in mixes])
        cut = [line for line in lines if len(line.of("speech_started")) > 1]
        answers = [[each["response"]["id"] for _, each in line.of("response.created")][1:] for line in cut]
        spoken = sum(
            any(each["response_id"] in ids for _, each in line.of("output_audio.delta"))
            for line, ids in zip(cut, answers, strict=True)
        )
        print(f'"{words}" over a reply: it stopped in {len(cut)} of {len(lines)}, and spoke anew in {spoken}')


async def wait(urls: list[str], vad: str, tuning: bool, texts: list[str] | None) -> None:
    """One line at a time, so that it has the cores. Several apps get the same clips by turns."""
    texts = texts or [each.partition("\t")[0] for each in PLAIN.read_text().splitlines()[1 + tuning :: 4]]
    spoken = [said_by_piper(urls[0], text, VOICES[at % 3]) for at, text in enumerate(texts)]
    real = [each.samples for each in questions(tuning) if len(each.samples) < 4.5 * RATE]
    for name, clips in (("questions in Piper's voices", spoken), ("people's short sentences", real)):
        waits: dict[str, list[float]] = {url: [] for url in urls}
        for clip, url in product(clips, urls):
            line = await play(url, vad, np.concatenate([silence(0.3), clip, silence(2.5)]))
            waits[url].append(line.first_sound(0.3 + len(clip) / RATE) or np.inf)
        for url, each in waits.items():
            print(f"{url}, wait after {name}: median {statistics.median(each):.2f} s of", np.round(each, 2))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=SCENES)
    parser.add_argument("--url", help="a running app; without it, one is started on the cpu profile")
    parser.add_argument("--vad", default="semantic_vad", choices=["semantic_vad", "server_vad"])
    parser.add_argument("--ask", action="append", help="a question for `wait`, in place of the plain ones")
    parser.add_argument("--beside", action="append", default=[], help="another app, for `wait` to compare with")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    with app_url(options.url) as url:
        for scene in options.scenes:
            if scene == "alone":
                await babble_alone(url, options.vad)
            elif scene == "murmur":
                await over_a_reply(url, options.vad)
            elif scene == "wait":
                await wait([url, *options.beside], options.vad, options.tuning, options.ask)
            else:
                await one_question_each(url, options.vad, scene, options.tuning)


if __name__ == "__main__":
    asyncio.run(main())
