"""POST /v1/chat/completions."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict, replace
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from backend.api.bodies import AudioPart, ChatBody, MessageBody, PicturePart, TextPart
from backend.api.plumbing import begun, read_json, release_body, visitor_of
from backend.api.tools import offered
from backend.booth import Booth
from backend.engines.wire import call_json
from backend.errors import BadInput, as_booth_error
from backend.events import CallDelta, Event, Heard, Note, Sound, Text, Timings, Verdict, Written, whole_calls
from backend.gate.requests import Author, ChatRequest, Sampling, ToolCall, VoiceRequest
from backend.gate.text import well_formed
from backend.media.data_urls import from_base64, from_data_url, to_base64
from backend.media.output import speech_file
from backend.text.languages import language_code
from backend.turns.turn import Events
from backend.wire.http import EventStream, collect, sse, unless_disconnected

_MOST_MEDIA = 256


def chat_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        body = await read_json(request, ChatBody)
        question = await unless_disconnected(request, _read_request(booth, body))
        body.messages.clear()
        release_body(request)
        events = booth.turns.chat(question, visitor_of(request))
        head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": body.model or "default",
        }
        if booth.turns.models.is_showcase(body.model):
            events = _as_the_showcase(events)
        if body.stream:
            return EventStream(_chunks((await begun(request, events, Text, CallDelta, Written))[1], head, body))
        return JSONResponse(await asyncio.to_thread(_completion, await collect(request, events), head, body))

    return router


async def _read_request(booth: Booth, body: ChatBody) -> ChatRequest:
    if sum(not isinstance(part, TextPart) for message in body.messages for part in message.content) > _MOST_MEDIA:
        raise BadInput(f"A request can hold {_MOST_MEDIA} clips and pictures. Leave out older turns.", param="messages")
    tools, form = offered(body.tools or (), body.tool_choice, body.parallel_tool_calls), body.response_format
    stops = tuple(well_formed(stop) for stop in body.stop if stop)
    messages = []
    for message in body.messages:
        read = await booth.decoder.message(*await asyncio.to_thread(_unpacked, message))
        calls = tuple(ToolCall(call.id, call.name, call.arguments) for call in message.tool_calls or ())
        offsets = _picture_offsets(message)
        messages.append(replace(read, picture_offsets=offsets, calls=calls, call_id=message.tool_call_id or ""))
        if read.clips or read.pictures:
            booth.decoder.check_total(messages)
    opening = next((message for message in messages if message.role == "user"), messages[0])
    mark = (opening.text, [len(each.jpeg) for each in opening.pictures], [each.seconds for each in opening.clips])
    return ChatRequest(
        tuple(messages),
        body.model,
        Sampling(body.max_completion_tokens or body.max_tokens, body.temperature, body.top_p, body.seed, stops),
        language_code(body.language),
        voice=VoiceRequest(body.spoken.voice) if body.spoken else None,
        live=bool(body.stream),
        affinity=str(hash(repr(mark))),  # every turn of a conversation has the same opening
        tools=tools,
        response_format=form.model_dump(exclude_none=True) if form and form.type != "text" else None,
    )


async def _as_the_showcase(events: Events) -> Events:
    """Reports the model as `showcase`, whichever engine wrote the reply."""
    async with aclosing(events):
        async for event in events:
            yield replace(event, engine="showcase") if isinstance(event, Written) else event


def _picture_offsets(message: MessageBody) -> tuple[int, ...]:
    """Where each picture stands in the text, if any text stands between two."""
    offsets, length = [], 0
    for part in message.content:
        length += len(part.text) + 1 if isinstance(part, TextPart) else 0
        offsets += [length] * isinstance(part, PicturePart)
    return tuple(offsets) if len(set(offsets)) > 1 else ()


def _unpacked(message: MessageBody) -> tuple[Author, str, list[bytes], list[bytes]]:
    parts = message.content
    return (
        "system" if message.role == "developer" else message.role,
        "\n".join(part.text for part in parts if isinstance(part, TextPart)),
        [from_data_url(part.image_url.url, "image_url") for part in parts if isinstance(part, PicturePart)],
        [from_base64(part.input_audio.data, "input_audio") for part in parts if isinstance(part, AudioPart)],
    )


async def _chunks(events: Events, head: dict[str, Any], body: ChatBody) -> AsyncGenerator[str, None]:
    def chunk(delta: dict[str, Any], finish_reason: str | None = None, **extra: object) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return sse({**head, "object": "chat.completion.chunk", "choices": [choice], **extra})

    written, space = None, ""
    names: dict[int, str] = {}
    async with aclosing(events):
        yield chunk({"role": "assistant", "content": ""})
        try:
            async for event in events:
                if isinstance(event, Text):
                    yield chunk({"content": event.delta})
                elif isinstance(event, CallDelta):
                    yield chunk({"tool_calls": [_call_delta(event, names.get(event.index))]})
                    names[event.index] = event.name
                elif isinstance(event, Sound):
                    transcript, space = space + event.text if event.text else "", " "
                    yield chunk({"audio": {"id": head["id"], "data": to_base64(event.pcm), "transcript": transcript}})
                elif isinstance(event, Heard | Note | Verdict):
                    yield chunk({}, omnibooth=_extras([event]))
                elif isinstance(event, Written):
                    written, head = event, {**head, "model": event.engine}
                elif isinstance(event, Timings) and written:
                    yield chunk({}, written.finish_reason, omnibooth=_extras([event]))
                    if body.stream_options and body.stream_options.include_usage:
                        yield sse({**head, "object": "chat.completion.chunk", "choices": [], "usage": _usage(written)})
        except Exception as error:
            yield sse(as_booth_error(error).as_openai())
    yield sse("[DONE]")


def _call_delta(call: CallDelta, name_so_far: str | None) -> dict[str, Any]:
    """Formats a piece of a tool call. Clients concatenate the pieces, so the id and name are sent only once."""
    if name_so_far is None:
        return {"index": call.index, **call_json(call.id, call.name, call.arguments)}
    name = {} if name_so_far else {"name": call.name}
    return {"index": call.index, "function": {**name, "arguments": call.arguments}}


def _completion(events: list[Event], head: dict[str, Any], body: ChatBody) -> dict[str, Any]:
    written = next(event for event in events if isinstance(event, Written))
    text = "".join(event.delta for event in events if isinstance(event, Text))
    message: dict[str, Any] = {"role": "assistant", "content": text}
    if calls := [call_json(call.id, call.name, call.arguments) for call in whole_calls(events)]:
        message |= {"content": text or None, "tool_calls": calls}
    if body.spoken and (sounds := [event for event in events if isinstance(event, Sound)]):
        message["audio"] = {
            "id": head["id"],
            "data": to_base64(speech_file(b"".join(sound.pcm for sound in sounds), body.spoken.format)),
            "transcript": " ".join(sound.text for sound in sounds if sound.text),
            "expires_at": head["created"],  # nothing is kept
        }
    return {
        **head,
        "object": "chat.completion",
        "model": written.engine,
        "choices": [{"index": 0, "message": message, "finish_reason": written.finish_reason}],
        "usage": _usage(written),
        "omnibooth": ({"heard": None} if written.engine == "showcase" else {}) | _extras(events),
    }


def _usage(written: Written) -> dict[str, int]:
    prompt, completion = written.prompt_tokens, written.completion_tokens
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _extras(events: list[Event]) -> dict[str, Any]:
    """The `omnibooth` field: what OpenAI's response has no place for."""
    extras: dict[str, Any] = {"notes": [event.message for event in events if isinstance(event, Note)]}
    for event in events:
        if isinstance(event, Heard):
            extras["heard"] = event.text
        elif isinstance(event, Verdict):
            extras |= {"answered_by": event.answered_by, "sources": list(map(asdict, event.sources))}
        elif isinstance(event, Timings):
            extras["timings"] = event.seconds
    return extras
