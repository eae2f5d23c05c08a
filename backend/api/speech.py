"""POST /v1/audio/speech."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import APIRouter, Request
from fastapi.responses import Response

from backend.api.bodies import SpeechBody
from backend.api.plumbing import begun, notes_header, read_json, release_body, visitor_of
from backend.booth import Booth
from backend.errors import as_booth_error
from backend.events import Note, Sound
from backend.gate.requests import VoiceRequest
from backend.media.data_urls import from_data_url, to_base64
from backend.media.output import MEDIA_TYPES, AudioFormat, SpeechStream, speech_file
from backend.text.languages import language_code
from backend.turns.turn import Events
from backend.wire.http import EventStream, collect, sse


def speech_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/audio/speech")
    async def speak(request: Request) -> Response:
        body = await read_json(request, SpeechBody)
        is_raw = body.response_format in ("pcm", "pcm16")
        voice = await asyncio.to_thread(_voice_request, body) if body.ref_audio else _voice_request(body)
        if not body.ref_audio:
            release_body(request)
        events = booth.turns.speak(body.input, voice, visitor_of(request), live=body.streamed_as is not None)
        media_type = MEDIA_TYPES[body.response_format]
        if not (is_raw or body.streamed_as):
            results = await collect(request, events)
            pcm = b"".join(event.pcm for event in results if isinstance(event, Sound))
            file = await asyncio.to_thread(speech_file, pcm, body.response_format)
            return Response(file, media_type=media_type, headers=notes_header(results))
        early, events = await begun(request, events, Sound)
        if body.streamed_as == "sse":
            return EventStream(_sound_events(events, body.response_format))
        return EventStream(_sound_bytes(events, body.response_format, []), media_type, notes_header(early))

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


async def _sound_bytes(events: Events, audio_format: AudioFormat, notes: list[str]) -> AsyncGenerator[bytes, None]:
    """Streams the audio file. It cannot hold an error, so a failure aborts the connection."""
    async with aclosing(events):
        stream = SpeechStream(audio_format)
        async for event in events:
            if isinstance(event, Note):
                notes.append(event.message)
            elif isinstance(event, Sound) and (data := await asyncio.to_thread(stream.feed, event.pcm)):
                yield data
        if data := await asyncio.to_thread(stream.finish):
            yield data


async def _sound_events(events: Events, audio_format: AudioFormat) -> AsyncGenerator[str, None]:
    notes: list[str] = []
    async with aclosing(_sound_bytes(events, audio_format, notes)) as pieces:
        try:
            async for data in pieces:
                yield sse({"type": "speech.audio.delta", "audio": to_base64(data)})
            yield sse({"type": "speech.audio.done", "omnibooth": {"notes": notes}})
        except Exception as error:
            yield sse({"type": "speech.audio.error", **as_booth_error(error).as_openai()})
