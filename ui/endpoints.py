"""/transcribe, /ask, /speak and /clone: for gradio_client, and as MCP tools. Their docstrings describe the tools."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

import gradio as gr

from backend.admission.requests import VoiceRequest
from backend.booth import Events
from backend.errors import BadInput
from backend.events import Enrolled, Event, Heard, Note, Sound, Text
from backend.media.output import speech_file
from ui.gradio_private import UntouchedFile
from ui.layout import Page
from ui.visitor import Visitor, explaining

_NO = ("", "false", "no", "none", "0")


def add_endpoints(page: Page) -> None:
    booth, files = page.booth, page.files

    def client_of(request: gr.Request) -> Visitor:
        """A bearer token may be the booth's own key, which is everybody's, so it names nobody here."""
        session = getattr(request, "session_hash", None)  # MCP has none
        return Visitor(booth, files, request.headers.get("x-visitor") or (f"session {session}" if session else ""), "")

    async def sound_file(events: list[Event], request: gr.Request) -> str | None:
        if not (pcm := b"".join(event.pcm for event in events if isinstance(event, Sound))):
            return None
        wav = await asyncio.to_thread(speech_file, pcm, "wav")
        return str(await files.add(request.headers.get("x-visitor", ""), "omnibooth-synthetic.wav", wav, False))

    async def transcribe(audio: str, request: gr.Request) -> str:
        """Writes down the words of a recording.

        Args:
            audio: A recording in any usual format.
        """
        token = client_of(request).token
        events = await _all(booth.transcribe(await booth.read_clip(await files.take(_given(audio), token)), token))
        return next(event.text for event in events if isinstance(event, Heard))

    async def ask(
        request: gr.Request, text: str = "", audio: str | None = None, picture: str | None = None, voice: str = ""
    ) -> tuple[str, str | None]:
        """Answers a typed or spoken question, which may be about a picture.

        Args:
            text: The question, or words to go with the recording.
            audio: A recording of the question.
            picture: A picture that the question is about.
            voice: A voice to say the answer in, such as "default". Without one there is no sound.
        """
        client = client_of(request)
        taken = await asyncio.gather(*(files.take(path, client.token) for path in (picture, audio) if path))
        message = await booth.read_message(
            "user", text or "", taken[:1] if picture else [], taken[-1:] if audio else []
        )
        options = replace(
            client.options(), messages=(message,), voice=VoiceRequest(voice) if voice else None, live=False
        )
        events = await _all(booth.chat(options, client.token))
        return "".join(event.delta for event in events if isinstance(event, Text)), await sound_file(events, request)

    async def speak(request: gr.Request, text: str, voice: str = "default") -> str | None:
        """Reads a text aloud, and gives a WAV file.

        Args:
            text: What to say.
            voice: A preset, the id of a voice that this client has cloned, or "default".
        """
        events = booth.speak(text or "", VoiceRequest(voice), client_of(request).token, live=False)
        return await sound_file(await _all(events), request)

    async def clone(request: gr.Request, audio: str, name: str = "My voice", consent: str = "") -> str:
        """Learns a voice from a recording, and gives its id, which only this client can use.

        Args:
            audio: About ten seconds of one person speaking.
            name: What to call the voice.
            consent: "yes" if the voice is yours or you have its owner's permission. A booth that asks for spoken
                consent takes the id of a passage from POST /v1/audio/voices/challenge instead.
        """
        token = client_of(request).token
        consent = "" if (consent or "").strip().lower() in _NO else consent
        events = await _all(booth.enrol(token, await files.take(_given(audio), token), name or "", consent))
        return next(event.id for event in events if isinstance(event, Enrolled))

    def file(label: str) -> gr.File:
        return UntouchedFile(label=label, visible=False)

    def words(label: str) -> gr.Textbox:
        return gr.Textbox(label=label, visible=False)

    for handler, inputs, outputs in (
        (transcribe, [file("audio")], [words("words")]),
        (ask, [words("text"), file("audio"), file("picture"), words("voice")], [words("answer"), file("sound")]),
        (speak, [words("text"), words("voice")], [file("sound")]),
        (clone, [file("audio"), words("name"), words("consent")], [words("voice")]),
    ):
        # Queued, every MCP client would share the one session through which Gradio calls itself.
        gr.Button(visible=False).click(explaining(handler), inputs, outputs, api_name=handler.__name__, queue=False)


def _given(path: str | None) -> str:
    if not path:
        raise BadInput("This needs a recording. Pass one as audio.")
    return path


async def _all(events: Events) -> list[Event]:
    async with aclosing(events):
        results = [event async for event in events]
    for note in (event for event in results if isinstance(event, Note)):
        gr.Warning(note.message)
    return results
