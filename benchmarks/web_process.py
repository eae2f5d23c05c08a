"""What the web process costs when its engines are as fast as a GPU: python -m benchmarks.web_process [CHECKOUT].

With the folder of another commit's checkout, both are measured in turn, and the ratios are printed.
"""

import asyncio
import secrets
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import expect, sync_playwright

from harness.samples import speech, wav_bytes
from harness.servers import ROOT, App, running_app, write_profile
from tests.fakes import fake_listener, fake_responder, fake_speaker, tone
from tests.programs import chromium

_PAGES, _SILENT_SECONDS, _VISITORS, _ROUNDS = 4, 15, 64, 5
_REPLY = (
    "Sunlight holds every colour, and the air scatters the blue part most. That scattered light reaches you from "
    "all over the sky. At sunset it has crossed far more air, so the red is what is left."
)


@contextmanager
def app_on_stand_ins(root: Path) -> Iterator[App]:
    """A transcript takes 0.1 s, a word 20 ms, and speech starts after 0.1 s and runs at ten times real time."""
    ears, chat = fake_listener(), fake_responder()
    ears.script = lambda _: [0.1, "Why is the sky blue?"]
    chat.script = lambda _: [piece for word in _REPLY.split() for piece in (0.02, f"{word} ")]
    voice = fake_speaker(lambda body: [0.1, tone(1)] * max(1, len(body["input"]) // 15))
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        specs = {}
        for name, engine in {"ears": ears, "chat": chat, "voice": voice}.items():
            running.callback(engine.start().stop)
            specs[name] = engine.spec().model_dump(exclude_unset=True)
        profile, command = write_profile(folder, **specs), [sys.executable, root / "app.py"]
        yield running.enter_context(running_app(profile, folder, command=command, cwd=root))


def cpu_seconds(app: App) -> float:
    return sum(psutil.Process(app.process.pid).cpu_times()[:2])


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


async def burst(app: App) -> float:
    """The CPU-seconds that pass before half of 64 pages, which send a spoken question at once, have sound."""
    clip, connected, spent = wav_bytes(speech("sky.flac")), asyncio.Barrier(_VISITORS + 1), []

    async def visitor(http: httpx.AsyncClient) -> None:
        headers, clip_id = {"X-Visitor": secrets.token_hex(8), "X-Page": secrets.token_hex(8)}, secrets.token_hex(8)
        async with http.stream("POST", "/page/updates", json={}, headers=headers) as updates:
            await anext(lines := updates.aiter_lines())
            await connected.wait()
            (await http.put(f"/page/media/{clip_id}?kind=clip", content=clip, headers=headers)).raise_for_status()
            (await http.post(**ask(clip_id), headers=headers)).raise_for_status()
            while '"sound"' not in (await anext(lines))[:40]:
                pass
            spent.append(cpu_seconds(app))
            while "First sound" not in await anext(lines):
                pass

    def ask(clip_id: str) -> dict:
        choices = ["default", "auto"]
        if send := next((event for event in events if event["api_name"] == "send"), None):  # as at commit 26b9a50
            call = {"fn_index": send["id"], "data": ["", clip_id, [], *choices], "session_hash": clip_id}
            return {"url": "/gradio_api/run/predict", "json": call}
        return {"url": "/page/talk/ask", "json": {"id": secrets.token_hex(8), "clip": clip_id, "choices": choices}}

    async with httpx.AsyncClient(base_url=app.url, timeout=120, limits=httpx.Limits(max_connections=None)) as http:
        events = (await http.get("/config")).json()["dependencies"]
        async with asyncio.TaskGroup() as visitors:
            for _ in range(_VISITORS):
                visitors.create_task(visitor(http))
            await connected.wait()
            before = cpu_seconds(app)
    return statistics.median(spent) - before


def main() -> None:
    figures = []
    for root in (ROOT, *map(Path, sys.argv[1:2])):
        with app_on_stand_ins(root.resolve()) as app:
            _first, *bursts = (asyncio.run(burst(app)) for _ in range(1 + _ROUNDS))
            figures.append((silent := silent_page(app), median := statistics.median(bursts)))
        print(f"{root}: a silent page takes {silent:.2%} of a core, and the burst {median:.2f} CPU-seconds", flush=True)
    if len(figures) == 2:
        print("Ratios: {:.2f} and {:.2f}".format(*(ours / theirs for ours, theirs in zip(*figures, strict=True))))


if __name__ == "__main__":
    main()
