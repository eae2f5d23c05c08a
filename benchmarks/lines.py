"""Hands-free lines, spoken into in real time. A part of benchmarks.speed."""

import asyncio
import json
import statistics
import time
from itertools import islice

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from backend.media.audio import SPEAK_RATE, Samples, decode_audio
from backend.media.data_urls import to_base64
from backend.media.output import to_pcm
from benchmarks.load import FORMS, REPLY_TOKENS, TOPICS, record
from harness.servers import App

_PIECE = 768  # 32 ms, as the page sends it


async def stream(socket: ClientConnection, samples: Samples) -> None:
    began = time.perf_counter()
    for at in range(0, len(samples), _PIECE):
        await asyncio.sleep(began + (at + _PIECE) / SPEAK_RATE - time.perf_counter())
        audio = to_base64(to_pcm(samples[at : at + _PIECE]))
        await socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": audio}))


async def arrival(socket: ClientConnection, kind: str) -> float:
    while (event := json.loads(await socket.recv()))["type"] != kind:
        if event["type"] == "error":
            raise SystemExit(f"The line failed: {event['error']}")
    return time.perf_counter()


def quiet(seconds: float) -> Samples:
    return np.zeros(round(seconds * SPEAK_RATE), np.float32)


async def one_line(url: str, question: Samples, ends_after: float) -> tuple[float, float]:
    """Seconds from the end of speech to the first sound, and from speaking over that to the server's stop."""
    async with connect(url, proxy=None, max_queue=None) as socket:
        await socket.send(json.dumps({"type": "session.update", "session": {"max_output_tokens": REPLY_TOKENS}}))
        await stream(socket, np.concatenate([quiet(ends_after - len(question) / SPEAK_RATE), question]))
        ended = time.perf_counter()
        streaming = asyncio.create_task(stream(socket, quiet(120)))
        first_sound = await arrival(socket, "response.output_audio.delta")
        await asyncio.sleep(0.2)
        streaming.cancel()
        began, streaming = time.perf_counter(), asyncio.create_task(stream(socket, question))
        stopped = await arrival(socket, "input_audio_buffer.speech_started")
        streaming.cancel()
    return first_sound - ended, stopped - began


async def idle_cost(app: App, url: str, count: int = 16, seconds: float = 8) -> float:
    """The share of a core that a line takes while it carries silence."""

    async def idle() -> None:
        async with connect(url, proxy=None) as socket:
            await stream(socket, quiet(seconds))

    process = psutil.Process(app.process.pid)
    before = sum(process.cpu_times()[:2])
    await asyncio.gather(*(idle() for _ in range(count)))
    return (sum(process.cpu_times()[:2]) - before) / count / seconds


async def lines(app: App, client: httpx.AsyncClient) -> None:
    url = app.url.replace("http", "ws") + "/v1/realtime"
    texts = (FORMS[number % 3].format(topic) for number, topic in enumerate(reversed(TOPICS)))
    for count, rounds in ((1, 5), (4, 1), (8, 1)):
        results = []
        for _ in range(rounds):
            questions = [
                _trimmed(decode_audio(await record(client, text), 60, SPEAK_RATE)) for text in islice(texts, count)
            ]
            longest = max(map(len, questions)) / SPEAK_RATE
            results += await asyncio.gather(*(one_line(url, question, longest + 0.5) for question in questions))
        waits, stops = zip(*results, strict=True)
        print(f"{count} lines, first sound: median {statistics.median(waits):.2f} s, at most {max(waits):.2f} s")
        print(f"{count} lines, interrupted: median {statistics.median(stops):.3f} s, at most {max(stops):.3f} s")
    print(f"An idle line takes {await idle_cost(app, url):.1%} of a core", flush=True)


def _trimmed(samples: Samples) -> Samples:
    loud = np.flatnonzero(np.abs(samples) > 0.02)
    return samples[loud[0] : loud[-1]]
