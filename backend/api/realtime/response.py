"""One reply of a conversation, as the Realtime protocol's events."""

import asyncio
from dataclasses import asdict

from backend.admission.requests import ChatRequest
from backend.api.realtime.protocol import Json, Send, item_json
from backend.conversations.conversation import Conversation
from backend.conversations.items import Reply, new_id
from backend.events import Event, Note, Progress, Sound, Text, Verdict
from backend.media.data_urls import to_base64
from backend.media.output import PCM_BYTES_PER_SECOND

_BYTES_A_DELTA = 4 * PCM_BYTES_PER_SECOND  # WebSocket clients refuse a message of over a megabyte


class Response:
    def __init__(self, conversation: Conversation, options: ChatRequest, previous_id: str | None, send: Send) -> None:
        self.id, self._conversation, self._send = new_id("resp"), conversation, send
        self._spoken = options.voice is not None
        self._words = "output_audio_transcript" if self._spoken else "output_text"
        self._announced = asyncio.Event()
        self._notes: list[str] = []
        self._verdict: Verdict | None = None
        self._reason = "client_cancelled"
        self.follows = list(conversation.items)
        self.reply = conversation.respond(options, Reply(), self._relay)
        self._running = asyncio.create_task(self._run(previous_id))

    @property
    def over(self) -> bool:
        return self.reply.outcome != "running"

    async def cancel(self, reason: str) -> None:
        """The history keeps what can have been played by now, until the client says how much really was."""
        if not self.over:
            self._reason = reason
            await self._conversation.interrupt()
        await asyncio.wait([self._running])  # its last events go out first

    async def _run(self, previous_id: str | None) -> None:
        reply, item = self.reply, item_json(self.reply.id, "assistant", [], "in_progress")
        await self._send("response.created", response=self._as_json("in_progress", []))
        await self._send("response.output_item.added", response_id=self.id, output_index=0, item=item)
        await self._send("conversation.item.added", item=item, previous_item_id=previous_id)
        await self._send_part("content_part.added", part=self._part(""))
        self._announced.set()
        await reply.finished()
        if not reply.remembered_text:  # the protocol keeps the question all the same
            self._conversation.remove(reply)
        if reply.error:
            await self._send("error", **reply.error.as_openai())
            await self._finish("failed", reply.error.as_openai())
        elif reply.outcome == "cancelled":
            await self._finish("cancelled", {"reason": self._reason})
        elif reply.written and reply.written.finish_reason == "length":
            await self._finish("incomplete", {"reason": "max_output_tokens"})
        else:
            await self._finish("completed", {})

    async def _relay(self, event: Event) -> None:
        await self._announced.wait()
        if isinstance(event, Text):
            await self._send_part(f"{self._words}.delta", delta=event.delta)
        elif isinstance(event, Sound):
            for at in range(0, len(event.pcm), _BYTES_A_DELTA):
                await self._send_part("output_audio.delta", delta=to_base64(event.pcm[at : at + _BYTES_A_DELTA]))
        elif isinstance(event, Progress):  # the protocol has no event for waiting, so it rides on an empty one
            await self._send_part(f"{self._words}.delta", delta="", omnibooth=asdict(event))
        elif isinstance(event, Note):
            self._notes.append(event.message)
        elif isinstance(event, Verdict):
            self._verdict = event

    async def _finish(self, status: str, details: Json) -> None:
        text = self.reply.text
        content = self._part(text) | {"type": "output_audio" if self._spoken else "output_text"}
        item = item_json(self.reply.id, "assistant", [content], "completed" if status == "completed" else "incomplete")
        if self._spoken:
            await self._send_part("output_audio.done")
        await self._send_part(f"{self._words}.done", **{"transcript" if self._spoken else "text": text})
        await self._send_part("content_part.done", part=self._part(text))
        await self._send("response.output_item.done", response_id=self.id, output_index=0, item=item)
        await self._send("conversation.item.done", item=item)
        response = self._as_json(status, [item]) | {"status_details": {"type": status, **details} if details else None}
        if written := self.reply.written:
            tokens = {"input_tokens": written.prompt_tokens, "output_tokens": written.completion_tokens}
            response["usage"] = tokens | {"total_tokens": sum(tokens.values())}
        extras: Json = {"notes": self._notes, **({"timings": self.reply.timings} if self.reply.timings else {})}
        extras |= {"sources": list(map(asdict, self._verdict.sources))} if self._verdict else {}
        await self._send("response.done", response=response, omnibooth=extras)

    def _part(self, text: str) -> Json:
        return {"type": "audio", "transcript": text} if self._spoken else {"type": "text", "text": text}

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
        place = {"response_id": self.id, "item_id": self.reply.id, "output_index": 0, "content_index": 0}
        await self._send(f"response.{kind}", **place, **fields)
