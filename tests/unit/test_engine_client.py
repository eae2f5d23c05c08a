import asyncio
import socket

import pytest

from backend.engines.client import ConnectionLost, EngineClient
from backend.events import drain
from backend.gate.jobs import ChatJob, JobMessage
from backend.gate.requests import Sampling
from backend.wire.http import sse


def test_a_server_that_hangs_up_just_after_each_stream_loses_no_request():
    answer = sse({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]})

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(answer)}\r\n\r\n{answer}".encode())
        await asyncio.sleep(0.2)
        writer.close()

    async def ask_twice():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            client = EngineClient("chat", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", None)
            job = ChatJob("chat", (JobMessage("user", "Hello"),), Sampling(2))
            answers = [[event async for event in client.chat(job)] for _ in range(2)]
            await client.close()
        return [events[0].delta for events in answers]

    assert asyncio.run(ask_twice()) == ["Hi", "Hi"]


@pytest.mark.parametrize("steps", range(1, 12))
def test_hanging_up_ends_a_request_however_far_it_has_got(steps):
    async def run():
        with socket.create_server(("127.0.0.1", 0)) as frozen:
            client = EngineClient("frozen", f"http://127.0.0.1:{frozen.getsockname()[1]}", None)
            asking = asyncio.create_task(drain(client.chat(ChatJob("frozen", (JobMessage("user", "Hi"),), Sampling()))))
            for _ in range(steps):
                await asyncio.sleep(0)
            await client.close()
            with pytest.raises(ConnectionLost):
                await asyncio.wait_for(asking, 20)

    asyncio.run(run())
