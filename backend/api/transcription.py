"""POST /v1/audio/transcriptions."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import FormData

from backend.api.plumbing import notes_header, release_body, unsupported, visitor_of
from backend.booth import Booth
from backend.errors import BadInput
from backend.events import Event, Heard, Note
from backend.gate.requests import ListenRequest
from backend.media.segments import subtitles
from backend.text.languages import LANGUAGES, language_code
from backend.wire.http import collect

_TIMED = ("verbose_json", "srt", "vtt")
_FORMATS = ("json", "text", *_TIMED)


def transcription_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/audio/transcriptions")
    async def transcribe(
        request: Request,
        file: UploadFile,
        model: Annotated[str | None, Form()] = None,
        language: Annotated[str | None, Form()] = None,
        response_format: Annotated[str, Form()] = "json",
        stream: Annotated[bool, Form()] = False,
        prompt: Annotated[str, Form()] = "",
    ) -> Response:
        form = await request.form()
        _refuse_what_is_not_done(form, response_format, stream)
        languages = _listed(form, "languages")
        language = language_code(language or (languages[0] if len(languages) == 1 else None))
        prompt = " ".join([prompt, ", ".join(_listed(form, "keywords"))]).strip()
        events: list[Event]
        seconds = None
        try:
            clip = await booth.decoder.clip(await file.read())
            release_body(request)
            seconds, asked = clip.seconds, ListenRequest(language, model, prompt, response_format in _TIMED)
            events = await collect(request, booth.turns.transcribe(clip, visitor_of(request), asked))
        except BadInput as error:
            # A voice agent sends every cough, and hangs up at an error.
            if not (error.code == "no_speech" and booth.turns.models.is_openai("listen", model)):
                raise
            events = [Note(error.message), Heard("")]
        return _answer(events, response_format, seconds)

    return router


def _listed(form: FormData, name: str) -> list[str]:
    return [value for value in (*form.getlist(name), *form.getlist(f"{name}[]")) if isinstance(value, str) and value]


def _refuse_what_is_not_done(form: FormData, response_format: str, stream: bool) -> None:
    if response_format not in _FORMATS:
        raise unsupported(response_format, f"Ask for one of: {', '.join(_FORMATS)}.", "response_format")
    if stream:
        raise unsupported("stream")
    if finer := set(_listed(form, "timestamp_granularities")) - {"segment"}:
        raise unsupported(min(finer), 'Ask for the times of each "segment".', "timestamp_granularities")
    if extras := _listed(form, "include"):
        raise unsupported(extras[0], param="include")
    if _listed(form, "known_speaker_names"):
        raise unsupported("known_speaker_names")


def _answer(events: list[Event], response_format: str, seconds: float | None) -> Response:
    heard, headers = next(event for event in events if isinstance(event, Heard)), notes_header(events)
    if response_format == "text":
        return PlainTextResponse(heard.text, headers=headers)
    if response_format in ("srt", "vtt"):
        return PlainTextResponse(subtitles(heard.segments, "srt" if response_format == "srt" else "vtt"), 200, headers)
    body: dict[str, Any] = {"text": heard.text}
    if response_format == "verbose_json":
        body |= {
            "task": "transcribe",
            "language": LANGUAGES.get(heard.language or "", heard.language or "").lower() or None,
            "duration": seconds,
            "segments": [
                {"id": number, "start": segment.start, "end": segment.end, "text": segment.text}
                for number, segment in enumerate(heard.segments)
            ],
        }
    notes = [event.message for event in events if isinstance(event, Note)]
    return JSONResponse(body | ({"omnibooth": {"notes": notes}} if notes else {}), 200, headers)
