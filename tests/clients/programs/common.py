"""What the programs share. Each runs in the clients' environment as PROGRAM BASE_URL TURN, and prints JSON."""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

URL, KEY = sys.argv[1], "any-secret-of-yours"
SOCKET = URL.replace("http", "ws", 1) + "/realtime"
RATE = 24_000
EXAMPLES = Path(__file__).parents[3] / "assets" / "examples"


def spoken(name, then_silence=1.5, rate=RATE):
    """An example's question as 16-bit samples."""
    samples, own_rate = soundfile.read(EXAMPLES / name, dtype="int16")
    return np.concatenate([soxr.resample(samples, own_rate, rate), np.zeros(int(then_silence * rate), np.int16)])


async def microphone(samples):
    """In pieces of 20 ms, as they would come."""
    for at in range(0, len(samples) - 479, 480):
        yield samples[at : at + 480].tobytes()
        await asyncio.sleep(0.02)


async def until(condition, seconds=90):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


def run(*turns):
    results = {turn.__name__: asyncio.run(turn()) for turn in turns if turn.__name__ in sys.argv[2:]}
    print("\n" + json.dumps(results))
