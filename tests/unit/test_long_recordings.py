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


def test_questions_that_come_faster_than_a_chunk_is_heard_do_not_undo_it():
    engine, begun = SimpleNamespace(shares_cores=True), []

    async def together():
        scheduler, asked = Scheduler(8, 8, 2), asyncio.Event()

        async def chunk():
            begun.append("chunk")
            await asked.wait()
            yield "words"

        async def recording():
            async with scheduler.admit(Ticket("done"), lambda _: None), scheduler.long_recording(engine, lambda: None):
                return await drain(scheduler.run(engine, chunk))

        hearing = asyncio.create_task(recording())
        for _ in range(3):
            await asyncio.sleep(0.01)
            async with scheduler.admit(Ticket("first_word"), lambda _: None):
                await asyncio.sleep(0.01)
        asked.set()
        return await hearing

    assert (asyncio.run(together()), begun) == (["words"], ["chunk"])
