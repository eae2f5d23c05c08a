"""One Realtime session: reads the client's events in order, and translates them to and from the turn-taker."""

import asyncio
import json
import time
from contextlib import aclosing, suppress
from functools import partial

from fastapi import WebSocket, WebSocketDisconnect

from backend.api.plumbing import SMALL_BYTES, validated
from backend.api.realtime.items import Items
from backend.api.realtime.protocol import Creation, Json, ResponseOptions, SessionConfig, Truncation, item_json
from backend.api.realtime.response import Response
from backend.booth import Booth
from backend.errors import BadInput, BoothError, as_booth_error
from backend.gate.requests import ChatRequest, Message, Sampling, VoiceRequest
from backend.gate.text import check_json_values, check_length
from backend.gate.tools import check_json
from backend.media.data_urls import from_base64
from backend.media.turn_detection import VadEvent
from backend.sessions.items import Question, Reply, new_id
from backend.sessions.microphone import EVICTED, Listening, Withdrawn
from backend.text.languages import language_code

_NO_SOUND = '{"type": "input_audio_buffer.append", "audio": ""}'  # so that a pause can end while none is sent


class RealtimeSession:
    def __init__(self, booth: Booth, socket: WebSocket, visitor: str, model: str, conversation: str) -> None:
        self._booth, self._socket, self._visitor = booth, socket, visitor
        self._config = SessionConfig(model=model, output_modalities=("audio" if booth.fleet.has("speak") else "text",))
        self._id = new_id("sess")
        self._is_kept = bool(conversation)  # one with no name ends with its session
        self._conversation = booth.conversations.get(visitor, conversation or new_id("conv"))
        self.microphone = booth.microphone(self._conversation)
        self.taker = self.microphone.taker
        self._items = Items(booth, self.taker, self._send)
        self._response: Response | None = None
        self._waiting: asyncio.Timeout | None = None
        self._is_evicted = False
        self._how: tuple[SessionConfig, object, Listening] | None = None
        self._handlers = {
            "session.update": self._update,
            "input_audio_buffer.append": self._append,
            "input_audio_buffer.commit": self._commit,
            "input_audio_buffer.clear": self._clear,
            "conversation.item.create": self._create_item,
            "conversation.item.retrieve": self._retrieve_item,
            "conversation.item.delete": self._delete_item,
            "conversation.item.truncate": self._truncate,
            "response.create": self._respond,
            "response.cancel": self._cancel,
        }

    def evict(self) -> None:
        self._is_evicted = True
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def serve(self) -> None:
        self._conversation.sessions += 1
        try:
            self._config, notes = self._changed({})
            self.taker.as_showcase = self._is_the_showcase(self._config)
            await self._send_session("session.created", notes, resumed=bool(self._conversation.items))
            while (frame := await self._next_frame()) is not None:
                await self._handle(frame)
                del frame  # it can be large, and the next can be minutes away
        finally:
            self._conversation.sessions -= 1
            await self.microphone.clear()
            await self._cancel_response()
            await self._items.close()
            if not self._is_kept:
                await self._conversation.clear()
                self._booth.conversations.discard(self._conversation)

    async def _next_frame(self) -> str | bytes | None:
        """Returns the next message, or None once the client has gone or has been silent for too long."""
        timeout = self._booth.settings.line_idle_seconds
        while (left := self.taker.active_at + timeout - time.monotonic()) > 0 and not self._is_evicted:
            overdue_at = self.microphone.overdue_at(self._listening().detection)
            try:
                async with asyncio.timeout(overdue_at - time.monotonic() if overdue_at else left) as self._waiting:
                    frame = await self._socket.receive()
            except TimeoutError:
                if overdue_at:
                    return _NO_SOUND
                continue
            finally:
                self._waiting = None
            return None if frame["type"] == "websocket.disconnect" else frame.get("text") or frame.get("bytes") or ""
        silence = f"Nobody has spoken for {timeout:g} seconds, so the line was closed. Open it again."
        idle = BadInput(EVICTED if self._is_evicted else silence, code="idle")
        await self._send("error", **idle.as_openai())
        await self._socket.close()
        return None

    async def _handle(self, frame: str | bytes) -> None:
        event: Json = {}
        try:
            event = await asyncio.to_thread(_parsed, frame) if len(frame) > SMALL_BYTES else _parsed(frame)
            if (handler := self._handlers.get(str(event.get("type")))) is None:
                supported = ", ".join(self._handlers)
                raise BadInput(
                    f"This event is not supported. Use one of: {supported}.", param="type", code="unsupported_event"
                )
            await handler(event)
        except Exception as error:
            await self._send_error(as_booth_error(error), event.get("event_id"))

    async def _update(self, event: Json) -> None:
        self._config, notes = self._changed(event.get("session"))
        self.taker.as_showcase = self._is_the_showcase(self._config)
        await self._send_session("session.updated", notes)

    async def _append(self, event: Json) -> None:
        if not isinstance(event.get("audio"), str):
            raise BadInput("This event needs audio: 24 kHz mono 16-bit PCM, in base64.", param="audio")
        decode = partial(from_base64, event["audio"], "audio")
        pcm = await asyncio.to_thread(decode) if len(event["audio"]) > SMALL_BYTES else decode()
        async with aclosing(self.microphone.hear(pcm, self._listening())) as heard:
            async for each in heard:
                try:
                    await self._report(each)
                except BoothError as error:
                    await self._send_error(error, event.get("event_id"))

    async def _report(self, heard: VadEvent | Question | Withdrawn | BoothError) -> None:
        if self._response and self._response.over:
            await self._response.sent()  # after a barge-in, its last events go out first
        if isinstance(heard, BoothError):
            raise heard
        if isinstance(heard, Withdrawn):
            return await self._send("conversation.item.deleted", item_id=heard.question_id)
        if isinstance(heard, VadEvent):
            when = {"audio_start_ms" if heard.kind == "started" else "audio_end_ms": heard.at_ms}
            return await self._send(f"input_audio_buffer.speech_{heard.kind}", **when, item_id=self.microphone.next_id)
        await self._committed(heard)
        if (vad := self._config.audio.input.turn_detection) and vad.create_response:
            await self._respond({})
        else:
            self._booth.turns.count(self._visitor)

    async def _commit(self, _: Json) -> None:
        self._booth.turns.count(self._visitor)
        await self._committed(await self.microphone.commit(self._config.language))

    async def _committed(self, question: Question) -> None:
        previous = self._items.id_before(question)
        await self._send("input_audio_buffer.committed", item_id=question.id, previous_item_id=previous)
        await self._items.announce(question)

    async def _clear(self, _: Json) -> None:
        await self.microphone.clear()
        await self._send("input_audio_buffer.cleared")

    async def _create_item(self, event: Json) -> None:
        await self._items.create(validated(Creation, event), self._config.language)

    async def _retrieve_item(self, event: Json) -> None:
        item = self._items.find(str(event.get("item_id")), code="item_retrieve_invalid_item_id")
        await self._send("conversation.item.retrieved", item=item_json(item))

    async def _delete_item(self, event: Json) -> None:
        await self._stop_writing(item_id := str(event.get("item_id")))
        self._conversation.remove(self._items.find(item_id))
        await self._send("conversation.item.deleted", item_id=item_id)

    async def _truncate(self, event: Json) -> None:
        truncation = validated(Truncation, event)
        if not (isinstance(reply := self._conversation.find(truncation.item_id), Reply) and reply.spoken):
            raise BadInput("Only one of this conversation's spoken answers can be truncated.", param="item_id")
        await self._stop_writing(truncation.item_id)
        reply.cut(truncation.audio_end_ms / 1000)
        self._conversation.changed(reply)
        await self._send("conversation.item.truncated", **truncation.model_dump())

    async def _respond(self, event: Json) -> None:
        if self._response and not self._response.over:
            raise BadInput("An answer is under way. Cancel it first.", code="conversation_already_has_active_response")
        await self._cancel_response()  # it is over, but its last events go out first
        asked = validated(ResponseOptions, event.get("response") or {})
        session, _ = self._changed(asked.changes())
        self._response = Response(self.taker, self._options(session), asked.metadata, self._send)

    def _listening(self) -> Listening:
        """Returns how sound is to be heard. It is cached, because sound comes thirty times a second."""
        config, loaded = self._config, self._booth.loader.loaded
        if not (self._how and self._how[0] is config and self._how[1] is loaded):
            vad = config.audio.input.turn_detection
            answer = self._options(config) if vad and vad.create_response else None
            self._how = config, loaded, Listening(vad.detection if vad else None, config.language, answer)
        return self._how[2]

    def _options(self, session: SessionConfig) -> ChatRequest:
        spoken, output, tools = "audio" in session.output_modalities, session.audio.output, session.offered_tools
        return ChatRequest(
            (Message("system", session.instructions),) if session.instructions else (),
            session.model,
            Sampling(None if session.max_output_tokens == "inf" else session.max_output_tokens),
            session.language,
            default_system_prompt=self._booth.showcase.system_prompt if session.instructions is None else "",
            as_showcase=self._is_the_showcase(session),
            voice=VoiceRequest(output.voice, speed=output.speed) if spoken else None,
            tools=tools,
            allow_assistant_last=True,
        )

    def _is_the_showcase(self, session: SessionConfig) -> bool:
        is_plain = session.instructions is None and session.model == "default" and not self._calls_tools(session)
        return is_plain or self._booth.turns.models.is_showcase(session.model)

    async def _cancel(self, event: Json) -> None:
        if not self._response or self._response.over or event.get("response_id") not in (None, self._response.id):
            # LiveKit knows this error for a harmless one by its first two words.
            raise BadInput("Cancellation failed: no such answer is under way.", code="response_cancel_not_active")
        await self._cancel_response()

    async def _stop_writing(self, item_id: str) -> None:
        if self._response and self._response.reply.id == item_id:
            await self._cancel_response()

    async def _cancel_response(self) -> None:
        if self._response:
            await self._response.cancel()

    def _changed(self, changes: object) -> tuple[SessionConfig, list[str]]:
        """Returns the settings with these changes, checked, and notes on any that are not quite as asked."""
        booth, (session, notes) = self._booth, self._config.updated(changes)
        check_length(session.instructions or "", booth.settings.max_text_characters, "instructions")
        check_json([tool.model_dump() for tool in session.tools], "tools")
        booth.turns.models.check_responder(session.model)
        if transcription := session.audio.input.transcription:
            language_code(transcription.language)
        model, about_the_model = booth.turns.models.ours("respond", session.model)
        return session.model_copy(update={"model": model or "default"}), notes + about_the_model

    def _calls_tools(self, session: SessionConfig) -> bool:
        return bool(session.tools) and self._booth.turns.models.takes_tools(session.model)

    async def _send_session(self, kind: str, notes: list[str], **extras: object) -> None:
        shown = {"object": "realtime.session", "id": self._id, **self._config.model_dump(exclude={"tools"})}
        shown["audio"]["output"]["voice"] = self._booth.voices.voice_in_force(self._config.audio.output.voice)
        tools = self._config.tools if self._calls_tools(self._config) else ()
        shown["tools"] = [tool.model_dump(exclude_none=True) for tool in tools]
        notes = notes + ["This model cannot call tools, so it answers in words."] * (tools != self._config.tools)
        await self._send(kind, session=shown, omnibooth={"notes": notes, **extras})

    async def _send_error(self, error: BoothError, cause: object) -> None:
        await self._send(
            "error", error=error.as_openai()["error"] | {"event_id": cause if isinstance(cause, str) else None}
        )

    async def _send(self, kind: str, **fields: object) -> None:
        if kind != "error":
            self.taker.active_at = time.monotonic()
        with suppress(WebSocketDisconnect, RuntimeError):  # the client has gone, and the reading side will hear of it
            await self._socket.send_text(json.dumps({"type": kind, "event_id": new_id("event"), **fields}))


def _parsed(frame: str | bytes) -> Json:
    check_json_values(frame.encode(errors="replace") if isinstance(frame, str) else frame)
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(frame), dict):
            return event
    raise BadInput("Each message must be one JSON object with a type.", code="invalid_json")
