"""POST /v1/audio/transcriptions and /v1/audio/speech."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse, Response

from backend.admission.requests import VoiceRequest
from backend.api.bodies import SpeechBody
from backend.api.plumbing import begun, read_json, release_body, visitor_of
from backend.booth import Booth, Events
from backend.errors import BadInput, as_booth_error
from backend.events import Event, Heard, Note, Sound
from backend.http import EventStream, collect, sse
from backend.media.data_urls import from_data_url, to_base64
from backend.media.languages import language_code
from backend.media.output import MEDIA_TYPES, speech_file, wav_header


def audio_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/audio/transcriptions")
    async def transcribe(
        request: Request,
        file: UploadFile,
        model: Annotated[str | None, Form()] = None,
        language: Annotated[str | None, Form()] = None,
        response_format: Annotated[Literal["json", "text"], Form()] = "json",
        stream: Annotated[bool, Form()] = False,
        prompt: Annotated[str, Form()] = "",
    ) -> Response:
        if stream or prompt:
            name = "stream" if stream else "prompt"
            raise BadInput(f'"{name}" is not supported. Leave it out.', param=name, code="unsupported_parameter")
        clip = await booth.read_clip(await file.read())
        release_body(request)
        events = await collect(request, booth.transcribe(clip, visitor_of(request), language_code(language), model))
        text = next(event.text for event in events if isinstance(event, Heard))
        if response_format == "text":
            return PlainTextResponse(text, headers=_notes_header(events))
        notes = [event.message for event in events if isinstance(event, Note)]
        return JSONResponse(
            {"text": text} | ({"omnibooth": {"notes": notes}} if notes else {}), 200, _notes_header(events)
        )

    @router.post("/v1/audio/speech")
    async def speak(request: Request) -> Response:
        body = await read_json(request, SpeechBody)
        is_raw = body.response_format in ("pcm", "pcm16")
        voice = await asyncio.to_thread(_voice_request, body) if body.ref_audio else _voice_request(body)
        if not body.ref_audio:
            release_body(request)
        events = booth.speak(body.input, voice, visitor_of(request), live=body.streamed_as is not None)
        media_type = MEDIA_TYPES[body.response_format]
        if not (is_raw or body.streamed_as):
            results = await collect(request, events)
            pcm = b"".join(event.pcm for event in results if isinstance(event, Sound))
            file = await asyncio.to_thread(speech_file, pcm, body.response_format)
            return Response(file, media_type=media_type, headers=_notes_header(results))
        early, events = await begun(request, events, Sound)
        header = b"" if is_raw else wav_header(None)
        if body.streamed_as == "sse":
            return EventStream(_sound_events(events, header))
        return EventStream(_sound_bytes(events, header), media_type, _notes_header(early))

    return router


def _voice_request(body: SpeechBody) -> VoiceRequest:
    return VoiceRequest(
        body.voice,
        body.model,
        body.task_type,
        None if body.ref_audio is None else from_data_url(body.ref_audio, "ref_audio"),
        (body.ref_text or "").strip() or None,
        bool(body.x_vector_only_mode),
        (body.instructions or "").strip() or None,
        language_code(body.language),
        body.speed,
    )


def _notes_header(events: list[Event]) -> dict[str, str]:
    notes = " ".join(event.message for event in events if isinstance(event, Note))
    return {"X-Omnibooth-Notes": notes.encode("unicode_escape").decode()} if notes else {}


async def _sound_bytes(events: Events, header: bytes) -> AsyncGenerator[bytes, None]:
    """Raw sound has no room for an error, so a failure breaks the connection off and the client sees that."""
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Sound):
                yield header + event.pcm
                header = b""


async def _sound_events(events: Events, header: bytes) -> AsyncGenerator[str, None]:
    notes = []
    async with aclosing(events):
        try:
            async for event in events:
                if isinstance(event, Sound):
                    yield sse({"type": "speech.audio.delta", "audio": to_base64(header + event.pcm)})
                    header = b""
                elif isinstance(event, Note):
                    notes.append(event.message)
            yield sse({"type": "speech.audio.done", "omnibooth": {"notes": notes}})
        except Exception as error:
            yield sse({"type": "speech.audio.error", **as_booth_error(error).as_openai()})
