"""Heavy and greedy clients, on loopback. Each ends by itself."""

import json
import struct
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from backend.media.audio import resample
from harness.asking import clip, image, user
from harness.samples import RATE, speech, wav_bytes

LONG_TEXT = "The tide came in over the flats, and the gulls left the pier one by one as the light failed. " * 100
GREEDY = {"X-Visitor": "greedy"}


def blank_png(edge, channels=0):
    """A small file of many pixels. With no `channels` each is one bit."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", edge, edge, *{0: (1, 0), 3: (8, 2), 4: (8, 6)}[channels], 0, 0, 0)
    packer, row = zlib.compressobj(1), bytes((edge * channels or -(-edge // 8)) + 1)
    rows = b"".join(packer.compress(row) for _ in range(edge)) + packer.flush()
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def chat_body(*parts):
    return json.dumps({"messages": [user(*parts)], "max_tokens": 2}).encode()


def empty_parts(count):
    return b'{"messages": [{"role": "user", "content": [' + b"{}," * count + b"{}]}]}"


@cache
def large_wav():
    """49 MB: a question, and then silence."""
    question = resample(speech(), RATE, 48_000)
    return wav_bytes(np.pad(question, (0, 49 * 2**19 - len(question))), 48_000)


def heavy_bodies():
    return {
        "5 million empty parts": empty_parts(5_000_000),
        "a WAV of 49 MB": chat_body(clip(large_wav())),
        "a PNG of 119 megapixels": chat_body(image(blank_png(10_900, channels=4)), "What is this?"),
    }


def all_at_once(url, bodies):
    """How many got each status."""
    with httpx.Client(headers=GREEDY, timeout=300) as client, ThreadPoolExecutor(len(bodies)) as pool:
        return Counter(
            pool.map(lambda body: client.post(f"{url}/v1/chat/completions", content=body).status_code, bodies)
        )


def large_messages(url, count):
    """How many Realtime sessions had a 49 MB message answered, and how many were closed with each code."""
    event = json.dumps({"type": "input_audio_buffer.append", "audio": "A" * 49 * 2**20, "event_id": "large"})

    def send(_):
        with connect(url.replace("http", "ws") + "/v1/realtime", additional_headers=GREEDY, compression=None) as socket:
            try:
                socket.send(event)
                socket.send('{"type": "input_audio_buffer.clear"}')
                while json.loads(socket.recv(120))["type"] != "input_audio_buffer.cleared":
                    pass
            except ConnectionClosed as closed:
                return closed.rcvd.code if closed.rcvd else "reset"
            return "answered"

    with ThreadPoolExecutor(count) as pool:
        return Counter(pool.map(send, range(count)))


@contextmanager
def watching_memory(pid):
    """`kept` is the MB by which the process and its helper have grown, and `growth` the most that this has been."""
    process, done, seen = psutil.Process(pid), threading.Event(), SimpleNamespace(growth=0)
    both = [process, *(each for each in process.children() if "backend.helper" in each.cmdline())]
    before = sum(each.memory_info().rss for each in both)
    seen.kept = lambda: (sum(each.memory_info().rss for each in both) - before) / 2**20

    def watch():
        while not done.wait(0.01):
            seen.growth = max(seen.growth, seen.kept())

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


@contextmanager
def long_requests(url, count, path="audio/speech", **body):
    """One visitor's, which stay open and unread until the end."""
    body = body or {"input": LONG_TEXT, "response_format": "wav"}
    with ExitStack() as connections:
        for _ in range(count):
            connection = HTTPConnection(url.removeprefix("http://"))
            connections.callback(connection.close)
            connection.request("POST", f"/v1/{path}", json.dumps(body), GREEDY)
        yield


@contextmanager
def silent_lines(url, count):
    with ExitStack() as lines:
        address = url.replace("http", "ws") + "/v1/realtime"
        yield [lines.enter_context(connect(address, additional_headers=GREEDY)) for _ in range(count)]
