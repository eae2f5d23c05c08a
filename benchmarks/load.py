"""Sends a crowd to any deployment and reports how long it waits: python -m benchmarks.load URL --visitors 1 8 32.

The spoken questions are made by the deployment's own default voice, and no two are the same.
"""

import argparse
import asyncio
import json
import os
import statistics
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import httpx

REPLY_TOKENS = 48
TOPICS = (
    "rain, bread, bees, rivers, music, volcanoes, trains, the moon, coffee, whales, glass, chess, snow, paper, "
    "bridges, forests, electricity, deserts, clocks, owls, cheese, rainbows, ships, castles, the wind, horses, salt, "
    "islands, cameras, tea, glaciers, the piano, ants, rockets, gold, caves, bicycles"
).split(", ")
# From about two seconds to about ten.
FORMS = (
    "Tell me about {}.",
    "Please explain to me what is so interesting about {}.",
    "Describe {} for me.",
    "My daughter is writing a report for school this week, and she would like to learn more about {}. "
    "Please explain the main facts to her.",
    "I have always been curious about {}, so please give me a short introduction.",
)


@dataclass
class Turn:
    first_word: float = 0
    first_sound: float = 0
    done: float = 0
    silence: float = 0  # that a listener would sit through once sound has begun
    text: str = ""


def client_for(url: str) -> httpx.AsyncClient:
    key = os.environ.get("OMNIBOOTH_API_KEY", "load")
    limits = httpx.Limits(max_connections=None)
    return httpx.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=900, limits=limits)


def questions() -> Iterator[str]:
    return (FORMS[number % len(FORMS)].format(TOPICS[number % len(TOPICS)]) for number in count())


async def record(client: httpx.AsyncClient, text: str) -> bytes:
    response = await client.post("/v1/audio/speech", json={"input": text, "response_format": "wav"})
    return response.raise_for_status().content


def spoken(wav: bytes) -> list[dict[str, Any]]:
    part = {"type": "input_audio", "input_audio": {"data": b64encode(wav).decode(), "format": "wav"}}
    return [{"role": "user", "content": [part]}]


async def take_turn(
    client: httpx.AsyncClient, messages: list[dict[str, Any]], voice: str | None = "default", **options: object
) -> Turn:
    body = {"messages": messages, "stream": True, "temperature": 0, "max_tokens": REPLY_TOKENS, **options}
    if voice:
        body |= {"modalities": ["text", "audio"], "audio": {"voice": voice, "format": "pcm16"}}
    turn, began, playing_until = Turn(), time.perf_counter(), 0.0
    async with client.stream("POST", "/v1/chat/completions", json=body) as response:
        if response.is_error:
            raise SystemExit(f"The server answered {response.status_code}: {(await response.aread()).decode()}")
        async for line in response.aiter_lines():
            event = json.loads(line[6:]) if line.startswith("data: {") else {}
            if "error" in event:
                raise SystemExit(f"A turn failed: {event['error']}")
            delta, now = (event.get("choices") or [{}])[0].get("delta", {}), time.perf_counter() - began
            if delta.get("content"):
                turn.first_word, turn.text = turn.first_word or now, turn.text + delta["content"]
            if delta.get("audio"):
                turn.silence += max(0, now - playing_until) if turn.first_sound else 0
                turn.first_sound = turn.first_sound or now
                playing_until = max(playing_until, now) + len(b64decode(delta["audio"]["data"])) / 48_000
    turn.done = time.perf_counter() - began
    return turn


async def crowd(client: httpx.AsyncClient, clips: list[bytes], voice: str = "default") -> dict[str, float]:
    """Everyone asks at the same moment."""
    turns = await asyncio.gather(*(take_turn(client, spoken(clip), voice) for clip in clips))
    return {
        "visitors": len(turns),
        "median first sound": statistics.median(turn.first_sound for turn in turns),
        "slowest first sound": max(turn.first_sound for turn in turns),
        "words a second": sum(len(turn.text.split()) for turn in turns) / max(turn.done for turn in turns),
        "median gaps": statistics.median(turn.silence for turn in turns),
    }


def show(figures: dict[str, float]) -> None:
    print(", ".join(f"{name} {round(value, 2):g}" for name, value in figures.items()), flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="An API key goes in OMNIBOOTH_API_KEY.")
    parser.add_argument("url")
    parser.add_argument("--visitors", type=int, nargs="+", default=[1, 2, 4, 8, 16, 32])
    parser.add_argument("--voice", default="default")
    flags, texts = parser.parse_args(), questions()
    async with client_for(flags.url) as client:
        for visitors in flags.visitors:
            show(await crowd(client, [await record(client, next(texts)) for _ in range(visitors)], flags.voice))


if __name__ == "__main__":
    asyncio.run(main())
