"""The Voices tab."""

import asyncio
from collections.abc import AsyncGenerator

from backend.admission.capabilities import Task
from backend.admission.requests import VoiceRequest
from backend.booth import Booth
from backend.events import Event
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.data_urls import from_base64, to_base64
from backend.media.languages import LANGUAGES, language_code
from backend.media.output import to_pcm
from backend.voices.consent import PASSAGE
from backend.voices.voice import to_file
from ui.panel import panel
from ui.streams import Json, visitor_of


def voices_tab(booth: Booth) -> None:
    spoken = booth.settings.consent_mode == "spoken"

    async def passage(data: Json) -> Json:
        challenge = booth.enrolment.challenge(visitor_of(data)) if spoken else None
        return {"text": challenge.passage, "consent": challenge.id} if challenge else {"text": PASSAGE, "consent": None}

    def enrol(data: Json) -> AsyncGenerator[Event, None]:
        return booth.enrol(visitor_of(data), from_base64(data["file"], "file"), data["name"], data["consent"])

    def import_file(data: Json) -> AsyncGenerator[Event, None]:
        return booth.import_voice(visitor_of(data), from_base64(data["file"], "file"), data["consent"])

    def speak(data: Json) -> AsyncGenerator[Event, None]:
        task = Task.DESIGN if data["design"] else None
        style, language = data["instructions"].strip() or None, language_code(data["language"])
        voice = VoiceRequest(data["voice"], task=task, instructions=style, language=language)
        return booth.speak(data["text"], voice, visitor_of(data))

    async def details(data: Json) -> Json:
        voice = await asyncio.to_thread(booth.voices.get, visitor_of(data), data["voice"])
        samples = await asyncio.to_thread(decode_audio, voice.reference.wav, 60, SPEAK_RATE)
        return {"name": voice.name, "text": voice.reference.text, "pcm": to_base64(to_pcm(samples))}

    async def export(data: Json) -> str:
        return to_file(await asyncio.to_thread(booth.voices.get, visitor_of(data), data["voice"])).decode()

    async def edit(data: Json) -> None:
        await booth.enrolment.edit(visitor_of(data), data["voice"], data["name"], data["text"])

    async def remove(data: Json) -> None:
        await asyncio.to_thread(booth.voices.delete, visitor_of(data), data["voice"])

    hours = booth.settings.public_voice_hours if booth.settings.public else None
    panel(
        "voices",
        [passage, details, export, edit, remove],
        [enrol, import_file, speak],
        spoken=spoken,
        hours=hours,
        languages=LANGUAGES,
    )
