"""The cpu profile beside the baseline, in one run: make bench, or python -m benchmarks.speed [PART ...]."""

import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
import psutil

from assets import ASSETS
from backend.media.data_urls import to_data_url
from backend.showcase.question_files import read_questions
from benchmarks.browser import browser
from benchmarks.growth import growth
from benchmarks.lines import lines
from benchmarks.llama_cpp import granite, llama
from benchmarks.load import REPLY_TOKENS, client_for, crowd, questions, record, show, spoken, take_turn
from benchmarks.peers import peers
from harness.servers import ROOT, App, running_app, running_server

TEXTS = questions()  # one supply for the whole run, so that no question meets a warm cache
CROWDS = (1, 2, 4, 8, 16, 32)


async def new_clips(client: httpx.AsyncClient, count: int) -> list[bytes]:
    return [await record(client, text) for text in islice(TEXTS, count)]


def typed(role: str, text: str, *media: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "content": [*media, {"type": "text", "text": text}]}


async def follow_up(client: httpx.AsyncClient, name: str) -> tuple[float, float]:
    """Seconds to the first word about a new picture, and about the same one again."""
    url = to_data_url((ASSETS / "examples" / name).read_bytes(), "image/png")
    messages = [typed("user", "What is this?", {"type": "image_url", "image_url": {"url": url}})]
    first = await take_turn(client, messages, None, max_tokens=12)
    messages += [typed("assistant", first.text.strip()), typed("user", "Which colours stand out the most?")]
    return first.first_word, (await take_turn(client, messages, None, max_tokens=4)).first_word


async def targets(app: App, client: httpx.AsyncClient) -> None:
    warm, alone, together = [await new_clips(client, count) for count in (1, 5, 8)]

    async def measure(server: httpx.AsyncClient) -> dict[str, float]:
        await take_turn(server, spoken(warm[0]))
        first_sounds = [(await take_turn(server, spoken(clip))).first_sound for clip in alone]
        eight = await crowd(server, together)
        pictures = [await follow_up(server, name) for name in ("house.png", "chart.png", "menu.png")]
        return {
            "First sound, one visitor (s)": statistics.median(first_sounds),
            "First sound, the slowest of 8 (s)": eight["slowest first sound"],
            "Words a second, 8 at once": eight["words a second"],
            "First word on a new picture (s)": statistics.median(first for first, _ in pictures),
            "First word on a follow-up (s)": statistics.median(second for _, second in pictures),
        }

    ours = await measure(client)
    with running_server(lambda port: [sys.executable, "-m", "benchmarks.baseline", port]) as url:
        async with client_for(url) as baseline:
            theirs = await measure(baseline)
    for name, value in ours.items():
        ratio = value / theirs[name] if name.startswith("Words") else theirs[name] / value
        print(f"{name}: {value:.2f}, baseline {theirs[name]:.2f}, {ratio:.1f}x", flush=True)


async def overhead(app: App, client: httpx.AsyncClient) -> None:
    """A turn's three requests, sent through the app and straight to their engines, by turns."""
    wav = (ASSETS / "examples" / "bridge.flac").read_bytes()
    chat = {"messages": [typed("user", "Tell me about rain.")], "max_tokens": REPLY_TOKENS, "stream": True}
    speech = {
        "input": "Rain is made of water.",
        "voice": "ljspeech",
        "task_type": "CustomVoice",
        "response_format": "pcm",
    }
    requests: dict[str, tuple[str, dict[str, Any]]] = {
        "whisper": ("/v1/audio/transcriptions", {"files": {"file": wav}}),
        "smollm": ("/v1/chat/completions", {"json": chat}),
        "piper": ("/v1/audio/speech", {"json": speech}),
    }
    added = whole = 0.0
    for name, (path, content) in requests.items():
        worker = app.engine_process(name)
        port = worker.cmdline()[worker.cmdline().index(name) + 1]
        headers = {"Authorization": f"Bearer {worker.environ()['VLLM_API_KEY']}"}
        pairs = [
            [
                await seconds(client.post(base + path, headers=headers, **content))
                for base in ("", f"http://127.0.0.1:{port}")
            ]
            for _ in range(11)
        ]
        more, straight = statistics.median(a - b for a, b in pairs), statistics.median(b for _, b in pairs)
        print(f"{name}: {1000 * straight:.0f} ms straight, {1000 * more:+.0f} ms through the app")
        added, whole = added + more, whole + straight
    print(f"The app adds {added / whole:.1%} to a turn", flush=True)


async def seconds(request: Awaitable[httpx.Response]) -> float:
    began = time.perf_counter()
    (await request).raise_for_status()
    return time.perf_counter() - began


async def sweep(app: App, client: httpx.AsyncClient) -> None:
    for visitors in CROWDS:
        show(await crowd(client, await new_clips(client, visitors)))


async def cloned(app: App, client: httpx.AsyncClient) -> None:
    sample = await record(client, " ".join(islice(TEXTS, 3)))
    form = {"name": "Bench", "consent": "yes"}
    voice = (await client.post("/v1/audio/voices", data=form, files={"audio_sample": sample})).json()["id"]
    await client.post("/v1/audio/speech", json={"input": "This fits the voice.", "voice": voice})
    pairs = [
        [(await take_turn(client, spoken(clip), each, max_tokens=16)).first_sound for each in ("default", voice)]
        for clip in await new_clips(client, 7)
    ]
    show_ratio("First sound in a cloned voice", "a preset", pairs)
    for visitors in (1, 2, 2):
        show(await crowd(client, await new_clips(client, visitors), voice))


async def large(app: App, client: httpx.AsyncClient) -> None:
    """First sound with each model of the cpu-large profile, by turns."""
    clips = await new_clips(client, 11)
    with running_app("cpu-large", app.data_dir / "large") as larger:
        async with client_for(larger.url) as other:
            pairs = [
                [(await take_turn(other, spoken(clip), model=name)).first_sound for name in ("smollm", "granite")]
                for clip in clips
            ]
            show_ratio("First sound with Granite", "360M", pairs[1:])
            show(await crowd(other, await new_clips(client, 4)))
            await memory(larger, other)


async def quoted(app: App, client: httpx.AsyncClient) -> None:
    """First sound for a spoken question that the example's documents answer, against the time to transcribe it."""
    folder = ROOT / "examples" / "bike"
    clips = [
        await record(client, each.text) for each in read_questions(folder / "questions.tsv") if each.expected != "-"
    ]
    with running_app("cpu", app.data_dir / "quoted", "--showcase", folder / "showcase.toml") as booth:
        processes = [psutil.Process(booth.process.pid), *booth.children()]
        busy = sum(map(psutil.Process.cpu_percent, processes)) + 100
        while busy > 20:  # it prepares its speech
            await asyncio.sleep(4)
            busy = sum(map(psutil.Process.cpu_percent, processes))
        async with client_for(booth.url) as other:
            pairs = []
            for clip in clips:
                heard = await seconds(
                    other.post("/v1/audio/transcriptions", data={"language": "en"}, files={"file": clip})
                )
                pairs.append([heard, (await take_turn(other, spoken(clip), model="showcase")).first_sound])
                await asyncio.sleep(0.3)
        show_ratio("First sound from the documents", "the transcript alone", pairs)


def show_ratio(name: str, other: str, pairs: list[list[float]]) -> None:
    usual, measured = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name}: {measured:.2f} s, with {other} {usual:.2f} s, {measured / usual:.2f}x as long", flush=True)


async def memory(app: App, client: httpx.AsyncClient) -> None:
    sizes = [psutil.Process(app.process.pid), *app.children()]
    web, *engines = (process.memory_info().rss / 2**20 for process in sizes)
    print(f"The web process holds {web:.0f} MB, and the engines {sum(engines):.0f} MB")


async def main(folder: Path, chosen: list[str]) -> None:
    every: list[Callable[[App, httpx.AsyncClient], Awaitable[None]]]
    every = [targets, overhead, sweep, cloned, browser, lines, memory, growth, peers, llama, granite, large, quoted]
    parts = {part.__name__: part for part in every}
    if unknown := set(chosen) - parts.keys():
        sys.exit(f"There is no part {', '.join(unknown)}. Choose from: {', '.join(parts)}.")
    with running_app("cpu", folder) as app:
        async with client_for(app.url) as client:
            for name in chosen or parts:
                print(f"\n== {name}", flush=True)
                await parts[name](app, client)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), sys.argv[1:]))
