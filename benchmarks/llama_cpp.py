"""llama-server, built for this processor, beside the app on the same 8-bit models. A part of benchmarks.speed.

The two are asked by turns, so that a busy neighbour slows both.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import httpx

from backend.config.hardware import usable_cores
from backend.config.profile import load_profile
from backend.hub.files import fetch_checkpoint
from backend.media.data_urls import to_data_url
from backend.media.pictures import decode_picture
from benchmarks.accuracy import DEFAULT_DATA, LONGEST_EDGE
from benchmarks.load import client_for, questions, take_turn
from harness.servers import ROOT, App, running_app, running_server, write_profile

PEER = ROOT / ".venv-peer"  # made by build_llama_server.sh
HAS_PICTURES = (DEFAULT_DATA / "images").exists()
ROUNDS = 3
HELLO = [{"role": "user", "content": "Hello."}]
PICTURES = {
    "a photo": ("photo-astronaut.png", "photo-cat.png"),
    "a chart": ("chart-scatter.png", "chart-histogram.png"),
    "a document or a screenshot": ("document-receipt.png", "screenshot-table.png"),
}


def converted(engine: str, *flags: str) -> Path:
    if (target := PEER / f"{engine}{''.join(flags)}.gguf").exists():
        return target
    spec = load_profile("cpu-large").engines[engine]
    with tempfile.TemporaryDirectory(dir=PEER) as scratch:
        for file in fetch_checkpoint(spec.model, lambda *_: None, spec.revision).iterdir():
            if file.name == "preprocessor_config.json":  # our largest size, in place of its 17 tiles
                options = json.loads(file.read_bytes()) | {"size": {"longest_edge": LONGEST_EDGE}}
                Path(scratch, file.name).write_text(json.dumps(options))
            else:
                Path(scratch, file.name).symlink_to(file)
        draft = Path(scratch, "draft.gguf")
        command = [sys.executable, PEER / "source/convert_hf_to_gguf.py", scratch, "--outtype", "q8_0", *flags]
        variables = os.environ | {"PYTHONPATH": str(PEER / "source/gguf-py")}
        subprocess.run([*command, "--outfile", draft], env=variables, check=True, capture_output=True)
        return draft.rename(target)


@asynccontextmanager
async def llama_server(*flags: object) -> AsyncIterator[httpx.AsyncClient]:
    command = [PEER / "build/bin/llama-server", "--threads", usable_cores(), "--log-disable", *flags]
    with running_server(lambda port: [*map(str, command), "--port", port]) as url:
        async with client_for(url) as client:
            yield client


async def words_a_second(client: httpx.AsyncClient, texts: list[str]) -> float:
    asking = (take_turn(client, [{"role": "user", "content": text}], None) for text in texts)
    turns = await asyncio.gather(*asking)
    return sum(len(turn.text.split()) for turn in turns) / max(turn.done for turn in turns)


def picture_question(file: Path) -> list[dict[str, Any]]:
    url = to_data_url(decode_picture(file.read_bytes(), 120).jpeg, "image/jpeg")
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "Describe this picture."}]
    return [{"role": "user", "content": content}]


async def first_word(client: httpx.AsyncClient, file: Path) -> float:
    return (await take_turn(client, picture_question(file), None, max_tokens=4)).first_word


async def first_word_on_a_new_prompt(client: httpx.AsyncClient, number: int) -> float:
    text = f"Notice {number}. " + " ".join(islice(questions(), 17 * number, 17 * number + 18))  # about 300 tokens
    return (await take_turn(client, [{"role": "system", "content": text}, *HELLO], None, max_tokens=2)).first_word


async def chat(client: httpx.AsyncClient, engine: str) -> None:
    texts, model = islice(questions(), 60, None), converted(engine)
    # It writes for one visitor fastest with one slot, and its flash attention is not always the quicker on a CPU.
    for visitors in (1, 8):
        flags = ("--model", model, "--parallel", visitors, "--ctx-size", 1024 * visitors, "--flash-attn")
        async with llama_server(*flags, "on") as flash, llama_server(*flags, "off") as plain:
            servers, rounds = (client, flash, plain), [list(islice(texts, visitors)) for _ in range(1 + ROUNDS)]
            speeds = [[await words_a_second(each, asked) for each in servers] for asked in rounds]
            if visitors == 1:
                waits = [[await first_word_on_a_new_prompt(each, at) for each in servers] for at in range(ROUNDS)]
                ours, *peers = map(statistics.median, zip(*waits, strict=True))
                print(f"First word: {ours:.2f} s, llama-server {min(peers):.2f} s, {min(peers) / ours:.2f}x sooner")
        ours, *peers = map(statistics.median, zip(*speeds[1:], strict=True))
        print(
            f"Words a second, {visitors} at once: {ours:.1f}, llama-server {max(peers):.1f}, {ours / max(peers):.2f}x",
            flush=True,
        )


async def granite(app: App, _: httpx.AsyncClient) -> None:
    spec = load_profile("cpu-large").engines["granite"].model_dump(exclude_unset=True)
    with running_app(write_profile(app.data_dir, granite=spec), app.data_dir / "granite") as large:
        async with client_for(large.url) as client:
            await chat(client, "granite")


async def llama(_: App, client: httpx.AsyncClient) -> None:
    await chat(client, "smollm")
    if HAS_PICTURES:
        await pictures(client, DEFAULT_DATA / "images")
    else:
        print(f"{DEFAULT_DATA} is missing, so pictures are not measured.")


async def pictures(client: httpx.AsyncClient, images: Path) -> None:
    flags = ("--model", converted("smolvlm"), "--mmproj", converted("smolvlm", "--mmproj"), "--flash-attn")
    async with llama_server(*flags, "on") as flash, llama_server(*flags, "off") as plain:
        _, *trial = [await first_word(each, images / "photo-coins.png") for each in (client, flash, plain)]
        print(f"llama-server with flash attention {trial[0]:.1f} s, and without {trial[1]:.1f} s")
        peer = flash if trial[0] < trial[1] else plain
        for kind, names in PICTURES.items():
            waits = [[await first_word(each, images / name) for each in (client, peer)] for name in names]
            ours, theirs = map(statistics.mean, zip(*waits, strict=True))
            print(f"First word on {kind}: {ours:.2f} s, llama-server {theirs:.2f} s, {theirs / ours:.1f}x sooner")
