"""A Realtime line through the official client. Every event is checked against that client's own types."""

import json
from contextlib import contextmanager

import numpy as np
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

from backend.media.audio import resample
from backend.media.data_urls import to_base64
from backend.media.output import to_pcm
from harness.samples import silence

_EVENTS = TypeAdapter(RealtimeServerEvent)


class LineClient:
    def __init__(self, connection):
        self.connection, self.events = connection, []

    def send(self, kind, **fields):
        self.connection.send({"type": kind, **fields})

    def speak(self, samples, then_silence=1.0):
        pcm = to_pcm(resample(np.concatenate([samples, silence(then_silence)]), 16_000, 24_000))
        for at in range(0, len(pcm), 4801):  # an odd size, as a network may cut it
            self.send("input_audio_buffer.append", audio=to_base64(pcm[at : at + 4801]))

    def add(self, *parts, role="user"):
        content = [{"type": "input_text", "text": part} if isinstance(part, str) else part for part in parts]
        self.send("conversation.item.create", item={"type": "message", "role": role, "content": content})

    def until(self, kind):
        while True:
            event = _EVENTS.validate_python(json.loads(self.connection._connection.recv(timeout=120)))
            self.events.append(event)
            if event.type.endswith(kind):
                return event
            assert event.type != "error", event.error

    def answer(self):
        (content,) = self.until("response.done").response.output[0].content
        return content.transcript or content.text


@contextmanager
def open_line(app, visitor="a-visitor", **query):
    client = app.client(visitor).with_options(websocket_base_url=app.url.replace("http", "ws") + "/v1")
    with client.realtime.connect(model="default", extra_query=query) as connection:
        line = LineClient(connection)
        line.until("session.created")
        yield line
