"""What the web process costs when its engines are as fast as a GPU: python -m benchmarks.web_process [CHECKOUT].

With the folder of another commit's checkout, both are measured in turn, and the ratios are printed.
"""

import asyncio
import json
import secrets
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import expect, sync_playwright
from websockets.asyncio.client import connect

from backend.media.audio import SPEAK_RATE, resample
from benchmarks.hall import PLAIN
from benchmarks.lines import stream
from harness.hall import babble
from harness.samples import RATE, speech, wav_bytes
from harness.servers import ROOT, App, running_app, write_profile
from tests.fakes import FakeEngine, fake_listener, fake_responder, fake_speaker, tone
from tests.programs import chromium

_PAGES, _SILENT_SECONDS, _VISITORS, _ROUNDS = 4, 15, 64, 5
_REPLY = (
    "Sunlight holds every colour, and the air scatters the blue part most. That scattered light reaches you from "
    "all over the sky. At sunset it has crossed far more air, so the red is what is left."
)


def stand_ins() -> dict[str, FakeEngine]:
    """A transcript takes 0.1 s, a word 20 ms, and speech starts after 0.1 s and runs at ten times real time."""
    ears, chat = fake_listener(), fake_responder()
    questions = cycle(line.partition("\t")[0] for line in PLAIN.read_text().splitlines()[1:])
    ears.script = lambda _: [0.1, next(questions)]
    chat.script = lambda _: [piece for word in _REPLY.split() for piece in (0.02, f"{word} ")]
    voice = fake_speaker(lambda body: [0.1, tone(1)] * max(1, len(body["input"]) // 15))
    return {"ears": ears, "chat": chat, "voice": voice}


@contextmanager
def app_on_stand_ins(root: Path) -> Iterator[App]:
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        specs = {}
        for name, engine in stand_ins().items():
            running.callback(engine.start().stop)
            specs[name] = engine.spec().model_dump(exclude_unset=True)
        profile, command = write_profile(folder, **specs), [sys.executable, root / "app.py"]
        yield running.enter_context(running_app(profile, folder, command=command, cwd=root))


def cpu_seconds(app: App) -> float:
    return sum(psutil.Process(app.process.pid).cpu_times()[:2])


def all_cpu_seconds(app: App) -> float:
    return cpu_seconds(app) + sum(sum(each.cpu_times()[:2]) for each in app.children())


def loop_seconds(app: App) -> float:
    return next(sum(each[1:]) for each in psutil.Process(app.process.pid).threads() if each.id == app.process.pid)


def share_of_a_core(app: App) -> float:
    before = cpu_seconds(app)
    time.sleep(_SILENT_SECONDS)
    return (cpu_seconds(app) - before) / _SILENT_SECONDS


def silent_page(app: App) -> float:
    """The share of a core that one hands-free page in Chromium adds, in a room that hisses at -60 dB."""
    (room := app.data_dir / "room.wav").write_bytes(wav_bytes(np.random.default_rng(0).normal(0, 0.001, 160_000)))
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(), args=[*flags, f"--use-file-for-fake-audio-capture={room}"]
        )
        alone = share_of_a_core(app)
        for _ in range(_PAGES):
            (page := browser.new_context().new_page()).goto(app.url)
            expect(page.locator(".pill")).to_have_attribute("data-state", "ready", timeout=60_000)
            page.get_by_label("Hands-free").check()
            expect(page.locator("#talk .listening")).to_have_text("Listening", timeout=60_000)
        time.sleep(3)
        return (share_of_a_core(app) - alone) / _PAGES


async def burst(app: App, visitors: int = _VISITORS) -> tuple[float, float, float]:
    """Pages send a spoken question at once. Returns CPU-seconds, of the web process and of all, and the last wait."""
    clip, connected, waits = wav_bytes(speech("sky.flac")), asyncio.Barrier(visitors + 1), []

    async def visitor(http: httpx.AsyncClient) -> None:
        headers, clip_id = {"X-Visitor": secrets.token_hex(8), "X-Page": secrets.token_hex(8)}, secrets.token_hex(8)
        question = {"id": secrets.token_hex(8), "clip": clip_id, "choices": ["default", "auto"]}
        async with http.stream("POST", "/page/updates", json={}, headers=headers) as updates:
            await anext(lines := updates.aiter_lines())
            await connected.wait()
            began = time.monotonic()
            (await http.put(f"/page/media/{clip_id}?kind=clip", content=clip, headers=headers)).raise_for_status()
            (await http.post("/page/talk/ask", json=question, headers=headers)).raise_for_status()
            while '"sound"' not in (await anext(lines))[:40]:
                pass
            waits.append(time.monotonic() - began)
            while "First sound" not in await anext(lines):
                pass

    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(base_url=app.url, timeout=120, limits=limits) as http, asyncio.TaskGroup() as group:
        for _ in range(visitors):
            group.create_task(visitor(http))
        await connected.wait()
        before = cpu_seconds(app), all_cpu_seconds(app)
    return cpu_seconds(app) - before[0], all_cpu_seconds(app) - before[1], max(waits)


async def in_babble(app: App) -> tuple[float, float]:
    """The event loop's busy share while 64 Realtime lines hear babble, and the time that a typed turn then takes."""
    talk = resample(babble(np.random.default_rng(0), _SILENT_SECONDS + 30, 15), RATE, SPEAK_RATE)
    session = {"audio": {"input": {"turn_detection": {"type": "semantic_vad"}}}}

    async def line(at: int) -> None:
        address, headers = app.url.replace("http", "ws") + "/v1/realtime", {"X-Visitor": f"line-{at}"}
        async with connect(address, proxy=None, max_queue=None, additional_headers=headers) as socket:
            await socket.send(json.dumps({"type": "session.update", "session": session}))
            await asyncio.sleep(at / _VISITORS)
            await stream(socket, talk[at * SPEAK_RATE // 3 :][: (_SILENT_SECONDS + 5) * SPEAK_RATE])

    async with asyncio.TaskGroup() as group, httpx.AsyncClient(base_url=app.url, timeout=120) as http:
        for at in range(_VISITORS):
            group.create_task(line(at))
        await asyncio.sleep(3)
        began, before = time.monotonic(), loop_seconds(app)
        await asyncio.sleep(_SILENT_SECONDS - 2)
        typed = await http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "Why?"}]})
        return (loop_seconds(app) - before) / (time.monotonic() - began), typed.elapsed.total_seconds()


def measure(app: App) -> dict[str, float]:
    _first, *bursts = (asyncio.run(burst(app)) for _ in range(1 + _ROUNDS))
    titles = ("Web CPU-seconds for 64 questions", "All CPU-seconds for those", "Seconds to the last one's sound")
    figures = dict(zip(titles, map(statistics.median, zip(*bursts, strict=True)), strict=True))
    figures["Seconds to a lone visitor's sound"] = statistics.median(asyncio.run(burst(app, 1))[2] for _ in range(9))
    busy, typed = asyncio.run(in_babble(app))
    return figures | {
        "Busy share in babble": busy,
        "Seconds for a typed turn then": typed,
        "A silent page": silent_page(app),
    }


def main() -> None:
    figures = []
    for root in (ROOT, *map(Path, sys.argv[1:2])):
        with app_on_stand_ins(root.resolve()) as app:
            figures.append(measure(app))
    for title, ours in figures[0].items():
        beside = f" against {figures[1][title]:.3f}: {ours / figures[1][title]:.2f}x" if figures[1:] else ""
        print(f"{title}: {ours:.3f}{beside}")


if __name__ == "__main__":
    main()
