"""One answer on a line: a turn's events as the protocol's, and a record of when each clause sounds."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import asdict, dataclass

from backend.api.realtime.protocol import Json, Send, item_json, new_id
from backend.booth import Events
from backend.errors import as_booth_error
from backend.events import Event, Note, Progress, Sound, Text, Timings, Written
from backend.media.data_urls import to_base64
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.turns.outbox import cancel

_BYTES_A_DELTA = 4 * PCM_BYTES_PER_SECOND  # WebSocket clients refuse a message of over a megabyte


@dataclass
class _Clause:
    text: str
    start_ms: float
    end_ms: float


class Response:
    def __init__(self, events: Events, spoken: bool, send: Send, remember: Callable[[str, str], None]) -> None:
        """`remember` is told the item's id and its text, whenever that changes."""
        self.id, self.item_id = new_id("resp"), new_id("item")
        self.over = False
        self._spoken, self._send, self._remember = spoken, send, remember
        self._words = "output_audio_transcript" if spoken else "output_text"
        self._text = ""
        self._clauses: list[_Clause] = []
        self._first_sound_at = 0.0
        self._written: Written | None = None
        self._extras: Json = {"notes": []}
        self._events = events
        self._running: asyncio.Task[None] | None = None

    async def start(self, previous_item_id: str | None) -> None:
        item = item_json(self.item_id, "assistant", [], "in_progress")
        await self._send("response.created", response=self._as_json("in_progress", []))
        await self._send("response.output_item.added", response_id=self.id, output_index=0, item=item)
        await self._send("conversation.item.added", item=item, previous_item_id=previous_item_id)
        await self._send_part("content_part.added", part=self._part())
        self._running = asyncio.create_task(self._run())

    async def cancel(self, reason: str) -> None:
        """The history keeps what can have been played by now, until the client says how much really was."""
        if self.over:
            await asyncio.gather(*filter(None, [self._running]), return_exceptions=True)  # its last events go out first
            return
        await cancel(self._running)
        if self._spoken:
            self.truncate(1000 * (time.monotonic() - self._first_sound_at))
        await self._finish("cancelled", {"reason": reason})

    def truncate(self, played_ms: float) -> None:
        """A voice gives no times for its words, so within a clause they are taken to be evenly spread."""
        heard = []
        for clause in self._clauses:
            share = min(1, max(0, played_ms - clause.start_ms) / (clause.end_ms - clause.start_ms))
            words = clause.text.split()
            heard += words[: round(share * len(words))]
        self._remember(self.item_id, " ".join(heard))

    async def _run(self) -> None:
        try:
            async with aclosing(self._events):
                async for event in self._events:
                    await self._relay(event)
        except Exception as raised:
            self.over, error = True, as_booth_error(raised).as_openai()
            await self._send("error", **error)
            return await self._finish("failed", error)
        if self._written and self._written.finish_reason == "length":
            return await self._finish("incomplete", {"reason": "max_output_tokens"})
        await self._finish("completed", {})

    async def _relay(self, event: Event) -> None:
        if isinstance(event, Text):
            self._text += event.delta
            self._remember(self.item_id, self._text)
            await self._send_part(f"{self._words}.delta", delta=event.delta)
        elif isinstance(event, Sound):
            self._first_sound_at = self._first_sound_at or time.monotonic()
            if event.text or not self._clauses:
                start = self._clauses[-1].end_ms if self._clauses else 0
                self._clauses.append(_Clause(event.text, start, start))
            self._clauses[-1].end_ms += 1000 * len(event.pcm) / PCM_BYTES_PER_SECOND
            for at in range(0, len(event.pcm), _BYTES_A_DELTA):
                await self._send_part("output_audio.delta", delta=to_base64(event.pcm[at : at + _BYTES_A_DELTA]))
        elif isinstance(event, Progress):  # the protocol has no event for waiting, so it rides on an empty one
            await self._send_part(f"{self._words}.delta", delta="", omnibooth=asdict(event))
        elif isinstance(event, Written):
            self._written = event
        elif isinstance(event, Note):
            self._extras["notes"].append(event.message)
        elif isinstance(event, Timings):
            self._extras["timings"] = event.seconds

    async def _finish(self, status: str, details: Json) -> None:
        self.over = True
        content = self._part() | {"type": "output_audio" if self._spoken else "output_text"}
        item = item_json(self.item_id, "assistant", [content], "completed" if status == "completed" else "incomplete")
        if self._spoken:
            await self._send_part("output_audio.done")
        await self._send_part(f"{self._words}.done", **{"transcript" if self._spoken else "text": self._text})
        await self._send_part("content_part.done", part=self._part())
        await self._send("response.output_item.done", response_id=self.id, output_index=0, item=item)
        await self._send("conversation.item.done", item=item)
        response = self._as_json(status, [item]) | {"status_details": {"type": status, **details} if details else None}
        if written := self._written:
            tokens = {"input_tokens": written.prompt_tokens, "output_tokens": written.completion_tokens}
            response["usage"] = tokens | {"total_tokens": sum(tokens.values())}
        await self._send("response.done", response=response, omnibooth=self._extras)

    def _part(self) -> Json:
        return {"type": "audio", "transcript": self._text} if self._spoken else {"type": "text", "text": self._text}

    def _as_json(self, status: str, output: list[Json]) -> Json:
        modalities = ["audio" if self._spoken else "text"]
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "output": output,
            "output_modalities": modalities,
        }

    async def _send_part(self, kind: str, **fields: object) -> None:
        place = {"response_id": self.id, "item_id": self.item_id, "output_index": 0, "content_index": 0}
        await self._send(f"response.{kind}", **place, **fields)
