"""Other ways to serve the same models, on the same questions. A part of benchmarks.speed."""

import asyncio
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice
from pathlib import Path

import httpx

from backend.config.hardware import usable_cores
from backend.config.profile import load_profile
from backend.hub.files import derived, fetch_checkpoint
from backend.media.audio import decode_audio
from benchmarks.load import Turn, client_for, questions, record, take_turn
from harness.servers import App, running_server

ENGINES = load_profile("cpu").engines
CORES = usable_cores()


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def listening(client: httpx.AsyncClient, texts: list[str]) -> None:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    converter = TransformersConverter(
        str(fetch_checkpoint(ENGINES["whisper"].model, lambda *_: None, ENGINES["whisper"].revision)),
        copy_files=["tokenizer.json"],
    )
    folder = derived("faster-whisper-base", lambda target: converter.convert(str(target), force=True))
    clips = [await record(client, text) for text in texts]

    def faster_whisper(workers: int, batched: bool) -> Callable[[bytes], Awaitable[object]]:
        model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=CORES // workers, num_workers=workers)
        pipeline = BatchedInferencePipeline(model) if batched else model
        return lambda clip: asyncio.to_thread(lambda: list(pipeline.transcribe(decode_audio(clip, 60), beam_size=1)[0]))

    async def ours(clip: bytes) -> None:
        (await client.post("/v1/audio/transcriptions", files={"file": clip})).raise_for_status()

    for name, hear in {
        "Omnibooth": ours,
        "faster-whisper, one worker": faster_whisper(1, batched=False),
        "faster-whisper, a worker a core": faster_whisper(CORES, batched=False),
        "faster-whisper, a worker a core, batched pipeline": faster_whisper(CORES, batched=True),
    }.items():
        alone = statistics.median([await timed(hear(clip)) for clip in clips[:3]])
        together = await timed(asyncio.gather(*map(hear, clips)))
        print(f"{name}: one clip in {alone:.2f} s, {len(clips)} at once in {together:.2f} s", flush=True)


async def chatting(name: str, turn: Callable[..., Awaitable[Turn]], texts: list[str]) -> None:
    def ask(text: str) -> Awaitable[Turn]:
        return turn([{"role": "user", "content": text}], None)

    await ask("Hello.")
    alone, together = await ask(texts[0]), await asyncio.gather(*map(ask, texts[1:]))
    words = sum(len(each.text.split()) for each in together) / max(each.done for each in together)
    print(
        f"{name}: alone, first word in {alone.first_word:.2f} s and {len(alone.text.split()) / alone.done:.1f} words a "
        f"second; {len(together)} at once, {words:.1f} words a second",
        flush=True,
    )


async def peers(_: App, client: httpx.AsyncClient) -> None:
    texts = list(islice(questions(), 150, 159))
    await listening(client, texts[:8])
    await chatting("Omnibooth", partial(take_turn, client), texts)
    model = ENGINES["smollm"].model
    serve = [Path(sys.executable).with_name("transformers"), "serve", model, "--continuous-batching", "--device", "cpu"]
    serve += ["--dtype", "float32", "--log-level", "error", "--host", "127.0.0.1"]
    with running_server(lambda port: [*serve, "--port", port]) as url:
        async with client_for(url) as theirs:
            await chatting("transformers serve", partial(take_turn, theirs, model=model), texts)
