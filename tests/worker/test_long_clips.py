"""A listener's worker hears a question while it is at work on a long clip."""

import asyncio
import threading
from types import SimpleNamespace

import httpx
import pytest

from backend.worker.requests import Transcript
from backend.worker.server import WorkerState, create_worker_app
from harness.samples import silence, wav_bytes


@pytest.mark.parametrize(("length", "fields"), [(25, {}), (5, {"can_wait": "true"})])
def test_a_question_does_not_wait_for_a_long_clip_or_a_recordings_last_chunk(length, fields):
    has_begun, may_end = threading.Event(), threading.Event()

    def step(active):
        for work in active[:1]:
            if work.request.seconds > 4:
                has_begun.set()
                may_end.wait(30)
            work.emit(Transcript(f"{work.request.seconds:.0f} seconds"))
            work.finish()

    (state := WorkerState("ears")).serve(SimpleNamespace(is_thread_safe=True, prepare=lambda body: body, step=step))
    transport = httpx.ASGITransport(create_worker_app(state, "listen", "key"))

    async def main():
        async with httpx.AsyncClient(transport=transport, headers={"Authorization": "Bearer key"}) as http:

            async def hear(seconds, data=None):
                file = {"file": wav_bytes(silence(seconds))}
                return (await http.post("http://worker/v1/audio/transcriptions", files=file, data=data)).json()["text"]

            long = asyncio.create_task(hear(length, fields))
            await asyncio.to_thread(has_begun.wait, 30)
            assert await hear(3) == "3 seconds" and not long.done()
            may_end.set()
            assert await long == f"{length} seconds"

    asyncio.run(main())
