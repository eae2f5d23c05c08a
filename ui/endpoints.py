"""/transcribe, /ask, /speak and /clone: for gradio_client, and as MCP tools. Their docstrings describe the tools."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import gradio as gr

from backend.errors import BadInput, Unauthorized
from backend.events import Enrolled, TurnResult, drain
from backend.gate.requests import VoiceRequest
from backend.media.output import speech_file
from backend.voices.store import TEMPORARY_VOICE_DAYS
from ui.gradio_private import FileOrUrl, UntouchedFile, forget_session
from ui.layout import Page
from ui.visitor import Visitor, explaining

_TEMPORARY = (
    f"Only this client can use the voice, so it is deleted {TEMPORARY_VOICE_DAYS} days after the client's last call. "
    "To keep one, clone it with an X-Visitor header."
)


def add_endpoints(page: Page) -> None:
    booth, files = page.booth, page.files

    @asynccontextmanager
    async def calling(request: gr.Request, *uploads: str | None) -> AsyncIterator[Visitor]:
        """Yields the caller, and afterwards removes the call's uploads and Gradio's record of it."""
        session = getattr(request, "session_hash", None)  # MCP has none
        # A bearer token may be the booth's own key, which is everybody's, so it names nobody here.
        token = request.headers.get("x-visitor") or (f"session {session}" if session else "")
        try:
            yield Visitor(booth, files, token, "")
        finally:
            for upload in filter(None, uploads):
                files.discard(upload, token)
            forget_session(page.blocks, session or "")
            if token and not request.headers.get("x-visitor"):
                await booth.visitors.renew_temporary_voices(token)

    async def recording(audio: str | None, client: Visitor) -> bytes:
        if not audio:
            raise BadInput("This needs a recording. Pass one as audio.")
        return await files.read(audio, client.token, "audio")

    async def sound_file(pcm: bytes, request: gr.Request) -> str | None:
        if not pcm:
            return None
        wav = await asyncio.to_thread(speech_file, pcm, "wav")
        return str(await files.add(request.headers.get("x-visitor", ""), "omnibooth-synthetic.wav", wav, False))

    async def transcribe(audio: str, request: gr.Request) -> str:
        """Writes down the words of a recording.

        Args:
            audio: A recording in any usual format, as an upload or a data: URL.
        Returns:
            the words, and after them a line in square brackets for anything that was left out
        """
        async with calling(request, audio) as client:
            turn = TurnResult(
                await drain(
                    booth.turns.transcribe(await booth.decoder.clip(await recording(audio, client)), client.token)
                )
            )
            # In the same string, because programs take this result for one.
            return "\n".join([turn.heard, *(f"[Note: {note}]" for note in turn.notes.splitlines())])

    async def ask(
        request: gr.Request, text: str = "", audio: str | None = None, picture: str | None = None, voice: str = ""
    ) -> tuple[str, str | None, str]:
        """Answers a typed or spoken question, which may be about a picture.

        Args:
            text: The question, or words to go with the recording.
            audio: A recording of the question, as an upload or a data: URL.
            picture: A picture that the question is about, as an upload or a data: URL.
            voice: A voice to say the answer in, such as "default". Without one there is no sound.
        Returns:
            the answer
            its WAV file or None
            notes on anything left out
        """
        async with calling(request, audio, picture) as client:
            pictures = [await files.read(picture, client.token, "picture")] if picture else []
            clips = [await recording(audio, client)] if audio else []
            message = await booth.decoder.message("user", text or "", pictures, clips)
            options = replace(
                client.options(), messages=(message,), voice=VoiceRequest(voice) if voice else None, live=False
            )
            turn = TurnResult(await drain(booth.turns.chat(options, client.token)))
            return turn.text, await sound_file(turn.pcm, request), turn.notes

    async def speak(request: gr.Request, text: str, voice: str = "default") -> tuple[str | None, str]:
        """Reads a text aloud.

        Args:
            text: What to say.
            voice: A preset, the id of a voice that this client has cloned, or "default".
        Returns:
            a WAV file
            notes on anything left out
        """
        async with calling(request) as client:
            turn = TurnResult(await drain(booth.turns.speak(text or "", VoiceRequest(voice), client.token, live=False)))
            return await sound_file(turn.pcm, request), turn.notes

    async def clone(request: gr.Request, audio: str, name: str = "My voice", consent: str = "") -> tuple[str, str]:
        """Learns a voice from a recording. Only this client can use it, so an MCP client must send a secret of its
        choice as an X-Visitor header, with this call and with those that use the voice. A booth that asks for spoken
        consent needs a recording of the passage from POST /v1/audio/voices/challenge, and that challenge's id.

        Args:
            audio: About ten seconds of one person speaking, as an upload or a data: URL.
            name: What to call the voice.
            consent: "yes" if the voice is yours or you have its owner's permission. Under spoken consent, the id.
        Returns:
            the voice's id
            advice on the recording
        """
        async with calling(request, audio) as client:
            if not client.token:
                raise Unauthorized(
                    "A voice needs an owner. Send a secret of your choice as an X-Visitor header, "
                    "with this call and with those that use the voice."
                )
            consent = (consent or "").strip()
            if booth.settings.consent_mode == "attested" and consent.lower() not in ("yes", "true"):
                consent = ""  # a model that calls this tool may say no in any words
            steps = partial(booth.enrolment.enrol, await recording(audio, client), name or "", consent, None)
            turn = TurnResult(await drain(booth.turns.run(client.token, steps)))
            notes = [turn.notes, "" if request.headers.get("x-visitor") else _TEMPORARY]
            return next(event.id for event in turn.events if isinstance(event, Enrolled)), "\n".join(notes).strip()

    def file(label: str) -> gr.File:
        return FileOrUrl(label=label)

    def words(label: str, default: str | None = None) -> gr.Textbox:
        """Gradio tells clients the component's value as the default, and ignores the handler's."""
        return gr.Textbox(default, label=label)

    # Notes are a result, because gr.Warning reaches neither an MCP client nor gradio_client's predict.
    sound, notes = UntouchedFile(label="sound"), words("notes")
    question = [words("text", ""), file("audio"), file("picture"), words("voice", "")]
    for handler, inputs, outputs in (
        (transcribe, [file("audio")], [words("words")]),
        (ask, question, [words("answer"), sound, notes]),
        (speak, [words("text"), words("voice", "default")], [sound, notes]),
        (clone, [file("audio"), words("name", "My voice"), words("consent", "")], [words("voice"), notes]),
    ):
        # Queued, every MCP client would share the one session through which Gradio calls itself.
        gr.Button().click(explaining(handler), inputs, outputs, api_name=handler.__name__, queue=False)
