"""One reply of a conversation, as the Realtime protocol's events."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

from backend.api.realtime.protocol import Json, Send, item_json
from backend.errors import BadInput, BoothError, EngineFailed
from backend.events import CallDelta, Event, Note, Progress, Sound, Text, Verdict, whole_calls
from backend.gate.requests import ChatRequest
from backend.gate.tools import check_arguments
from backend.media.data_urls import to_base64
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.sessions.items import Question, Reply, new_id
from backend.sessions.turn_taker import TurnTaker

_BYTES_A_DELTA = 4 * PCM_BYTES_PER_SECOND  # WebSocket clients refuse a message of over a megabyte


class Response:
    def __init__(self, taker: TurnTaker, options: ChatRequest, metadata: Json | None, send: Send) -> None:
        conversation = taker.conversation
        self.id, self._conversation, self._metadata, self._send = new_id("resp"), conversation, metadata, send
        self._spoken = options.voice is not None
        self._words = "output_audio_transcript" if self._spoken else "output_text"
        self._created = asyncio.Event()
        self._has_a_message = False  # a response with tools gets a message item only at its first word
        self._notes: list[str] = []
        self._calls: list[CallDelta] = []
        self._verdict: Verdict | None = None
        self._previous_id = conversation.items[-1].id if conversation.items else None
        self.reply = taker.respond(options, Reply(keeps_its_question=True), self._relay)
        self._running = asyncio.create_task(self._run(may_call=bool(options.tools.functions)))

    @property
    def over(self) -> bool:
        return self.reply.outcome != "running"

    async def cancel(self) -> None:
        """Stops it. The history keeps what can have been played by now, until the client says how much really was."""
        if not self.over:
            await self._conversation.stop([self.reply], cut=True)
        await self.sent()

    async def sent(self) -> None:
        """Waits until its last event has gone out."""
        await asyncio.wait([self._running])

    async def _run(self, may_call: bool) -> None:
        reply = self.reply
        await self._send("response.created", response=self._as_json("in_progress", []))
        if not may_call:
            await self._begin_the_message()
        self._created.set()
        await reply.finished()
        try:
            if reply.error:
                raise reply.error
            if reply.outcome == "cancelled":
                await self._finish("cancelled", {"reason": reply.stop_reason or "client_cancelled"})
            elif reply.written and reply.written.finish_reason == "length":
                await self._finish("incomplete", {"reason": "max_output_tokens"})
            else:
                await self._finish("completed", {}, self._checked_calls())
        except BoothError as error:
            await self._send("error", **error.as_openai())
            await self._finish("failed", error.as_openai())

    def _checked_calls(self) -> list[Question]:
        calls = whole_calls(self._calls)
        try:
            for call in calls:
                check_arguments(call.arguments)
        except BadInput as error:
            raise EngineFailed("The model wrote a call that is not valid JSON. Try again.") from error
        return [
            Question(call.arguments or "{}", role="assistant", call_id=call.id, function=call.name) for call in calls
        ]

    async def _begin_the_message(self) -> None:
        if not self._has_a_message:
            self._has_a_message, item = True, item_json(self.reply) | {"status": "in_progress", "content": []}
            await self._send("response.output_item.added", response_id=self.id, output_index=0, item=item)
            await self._send("conversation.item.added", item=item, previous_item_id=self._previous_id)
            await self._send_part("content_part.added", part=self._part(""))

    async def _relay(self, event: Event) -> None:
        await self._created.wait()
        if isinstance(event, Text):
            await self._begin_the_message()
            await self._send_part(f"{self._words}.delta", delta=event.delta)
        elif isinstance(event, Sound):
            for at in range(0, len(event.pcm), _BYTES_A_DELTA):
                await self._send_part("output_audio.delta", delta=to_base64(event.pcm[at : at + _BYTES_A_DELTA]))
        elif isinstance(event, Progress) and self._has_a_message:
            # The protocol has no event for waiting, so it rides on an empty one.
            await self._send_part(f"{self._words}.delta", delta="", omnibooth=asdict(event))
        elif isinstance(event, CallDelta):
            self._calls.append(event)
        elif isinstance(event, Note):
            self._notes.append(event.message)
        elif isinstance(event, Verdict):
            self._verdict = event

    async def _finish(self, status: str, details: Json, calls: Sequence[Question] = ()) -> None:
        if calls and not self._has_a_message:
            self._conversation.remove(self.reply)
            output = []
        else:
            output = [await self._end_the_message()]
        for call in calls:
            output.append(await self._add_call(call, len(output)))
        response = self._as_json(status, output) | {"status_details": {"type": status, **details} if details else None}
        if written := self.reply.written:
            tokens = {"input_tokens": written.prompt_tokens, "output_tokens": written.completion_tokens}
            response["usage"] = tokens | {"total_tokens": sum(tokens.values())}
        extras: Json = {"notes": self._notes, **({"timings": self.reply.timings} if self.reply.timings else {})}
        if verdict := self._verdict:
            extras |= {"answered_by": verdict.answered_by, "sources": list(map(asdict, verdict.sources))}
        await self._send("response.done", response=response, omnibooth=extras)

    async def _end_the_message(self) -> Json:
        await self._begin_the_message()
        text = self.reply.text
        content = self._part(text) | {"type": "output_audio" if self._spoken else "output_text"}
        item = item_json(self.reply) | {"content": [content]}
        if self._spoken:
            await self._send_part("output_audio.done")
        await self._send_part(f"{self._words}.done", **{"transcript" if self._spoken else "text": text})
        await self._send_part("content_part.done", part=self._part(text))
        await self._send("response.output_item.done", response_id=self.id, output_index=0, item=item)
        await self._send("conversation.item.done", item=item)
        return item

    async def _add_call(self, call: Question, index: int) -> Json:
        previous = self._conversation.items[-1].id if self._conversation.items else None
        self._conversation.add(call)
        item, place = item_json(call), {"response_id": self.id, "output_index": index}
        begun = item | {"status": "in_progress", "arguments": ""}
        await self._send("response.output_item.added", **place, item=begun)
        await self._send("conversation.item.added", item=begun, previous_item_id=previous)
        of_the_call = place | {"item_id": call.id, "call_id": call.call_id}
        await self._send("response.function_call_arguments.delta", **of_the_call, delta=call.text)
        await self._send(
            "response.function_call_arguments.done", **of_the_call, name=call.function, arguments=call.text
        )
        await self._send("response.output_item.done", **place, item=item)
        await self._send("conversation.item.done", item=item, previous_item_id=previous)
        return item

    def _part(self, text: str) -> Json:
        return {"type": "audio", "transcript": text} if self._spoken else {"type": "text", "text": text}

    def _as_json(self, status: str, output: list[Json]) -> Json:
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "output": output,
            "output_modalities": ["audio" if self._spoken else "text"],
            "metadata": self._metadata,
        }

    async def _send_part(self, kind: str, **fields: object) -> None:
        place = {"response_id": self.id, "item_id": self.reply.id, "output_index": 0, "content_index": 0}
        await self._send(f"response.{kind}", **place, **fields)
