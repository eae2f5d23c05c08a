"""The scheduler's line for long recordings."""

import asyncio
from types import SimpleNamespace

from backend.events import drain
from backend.scheduling.scheduler import Scheduler, Ticket
from backend.scheduling.shares import Caller


def test_long_recordings_go_one_after_another_and_give_way_to_a_question():
    engine, heard = SimpleNamespace(shares_cores=True), []

    async def chunk(name):
        await asyncio.sleep(0.02)
        heard.append(name)
        yield name

    async def recording(scheduler, name, who):
        async with (
            scheduler.admit(Ticket("done", Caller(who, who)), lambda _: None),
            scheduler.long_recording(engine, lambda: None),
        ):
            for _ in range(3):
                await drain(scheduler.run(engine, lambda: chunk(name)))

    async def all_together():
        scheduler = Scheduler(8, 8, 2)
        tasks = [asyncio.create_task(recording(scheduler, *each)) for each in (("a1", "a"), ("a2", "a"), ("b", "b"))]
        while not heard:
            await asyncio.sleep(0)
        async with scheduler.admit(ticket := Ticket("first_word"), lambda _: None):
            for _ in range(2):
                await drain(scheduler.run(engine, lambda: chunk("question")))
            scheduler.mark(ticket, "first_word")
        await asyncio.gather(*tasks)

    asyncio.run(all_together())
    assert heard == ["a1", "question", "question", "a1", "a1", *["b"] * 3, *["a2"] * 3]
