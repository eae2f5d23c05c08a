"""Time and memory at ten times the usual clip, text and conversation. A part of benchmarks.speed."""

import asyncio
import time
from collections.abc import Awaitable
from itertools import islice

import httpx
import psutil

from benchmarks.load import questions, record
from harness.servers import App


async def cost(app: App, request: Awaitable[httpx.Response]) -> tuple[float, float]:
    """Seconds, and the most memory that the app and its engines held above what they began with, in MB."""
    processes = [psutil.Process(app.process.pid), *app.children()]
    began, running = time.perf_counter(), asyncio.ensure_future(request)
    sizes = []
    while not running.done():
        sizes.append(sum(process.memory_info().rss for process in processes) / 2**20)
        await asyncio.wait([running], timeout=0.05)
    running.result().raise_for_status()
    return time.perf_counter() - began, max(sizes) - sizes[0]


async def growth(app: App, client: httpx.AsyncClient) -> None:
    texts = questions()
    costs: dict[str, list[tuple[float, float]]] = {"clip": [], "text": [], "conversation": []}
    for scale in (1, 10):
        text = " ".join(islice(texts, 5 * scale))
        clip = await record(client, text)
        turns = [
            [{"role": "user", "content": question}, {"role": "assistant", "content": "Gladly, in just a moment."}]
            for question in islice(texts, 5 * scale)
        ]
        messages = [*(message for turn in turns for message in turn), {"role": "user", "content": "Well?"}]
        print(f"x{scale}: {len(clip) / 48_000:.0f} s of speech, {len(text)} characters, {len(turns)} turns")
        costs["clip"].append(await cost(app, client.post("/v1/audio/transcriptions", files={"file": clip})))
        costs["text"].append(await cost(app, client.post("/v1/audio/speech", json={"input": text})))
        chat = {"messages": messages, "max_tokens": 1}
        costs["conversation"].append(await cost(app, client.post("/v1/chat/completions", json=chat)))
    for name, ((time_1, memory_1), (time_10, memory_10)) in costs.items():
        print(
            f"{name}: {time_1:.1f} to {time_10:.1f} s ({time_10 / time_1:.1f}x), +{memory_1:.0f} to +{memory_10:.0f} MB"
        )
