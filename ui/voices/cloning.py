"""Making a voice from a recording, an upload or an exported file."""

import time
from itertools import count
from typing import Any

import gradio as gr

from backend.booth import Events
from backend.errors import BadInput
from backend.events import Enrolled, Event
from backend.voices.consent import CHALLENGE_SECONDS, PASSAGE
from ui.components import Recorder
from ui.layout import Page, Picker
from ui.visitor import Visitor, in_browser, on
from ui.voices.playing import CONVERSATION, SAMPLE, play, speak

_SECONDS_TO_READ = 120


class CloningForm:
    def __init__(self, page: Page) -> None:
        self._page, self._is_spoken = page, page.booth.settings.consent_mode == "spoken"
        gr.Markdown("## Read this aloud.")
        first = "" if self._is_spoken else PASSAGE
        self._passage = gr.HTML(first, html_template="<blockquote>${value}</blockquote>", apply_default_css=False)
        label = "This is my voice, or I have its owner's permission."
        self._consent = gr.Checkbox(label=label, container=False, visible=not self._is_spoken)
        if self._is_spoken:
            gr.Markdown("Reading it is your consent, so only your own voice can be used here.", elem_classes="hint")
        with gr.Row(elem_classes="buttons"):
            self._recorder = Recorder("voices-recorder", "recording")
            self._import = gr.UploadButton("Import a voice", visible=not self._is_spoken, scale=0, elem_classes="quiet")
        self.about = gr.Markdown(elem_classes="hint")

    def connect(self, voice: Picker, text: gr.Textbox, language: Picker) -> None:
        page, booth = self._page, self._page.booth

        async def offer_passage(shown: str, request: gr.Request) -> str:
            token = page.visitor(request).token
            challenge = booth.challenge_with(token, shown)
            is_fresh = challenge and time.monotonic() - challenge.issued < CHALLENGE_SECONDS - _SECONDS_TO_READ
            return shown if is_fresh else booth.challenge(token).passage

        async def enrol(request: gr.Request, recording: str, agreed: bool, passage: str, *sample: str) -> Any:
            visitor = page.visitor(request)
            challenge = booth.challenge_with(visitor.token, passage)
            consent = (challenge.id if challenge else "") if self._is_spoken else "attested" * agreed
            names = {each.name for each in await booth.voice_choices(visitor.token)}
            name = next(name for n in count(1) if (name := f"My voice {n}" if n > 1 else "My voice") not in names)
            events = booth.enrol(visitor.token, booth.recording(visitor.token, recording), name, consent)
            chosen = await _learn(visitor, events, *sample)
            booth.discard_media(visitor.token, recording)  # only the reference piece is kept
            return chosen, None

        async def import_file(request: gr.Request, path: str, agreed: bool, *sample: str) -> Any:
            visitor = page.visitor(request)
            file = await page.files.take(path, visitor.token)
            return await _learn(visitor, booth.import_voice(visitor.token, file, "attested" * agreed), *sample)

        inputs = [self._recorder, self._consent, self._passage, text, language]
        enrolled = on(self._recorder.stop_recording, enrol, inputs, [voice, self._recorder])
        imported = on(self._import.upload, import_file, [self._import, self._consent, text, language], [voice])
        for made in (enrolled, imported):
            page.refresh_voices(in_browser(made.success, "(id) => omnibooth.choices.set('voice', id)", [voice]).then)
        page.stop_on(self._recorder.start_recording, CONVERSATION)
        if self._is_spoken:
            on([page.status.change, self._recorder.start_recording], offer_passage, [self._passage], [self._passage])
            on(enrolled.then, offer_passage, [self._passage], [self._passage])


async def _learn(visitor: Visitor, events: Events, text: str, language: str) -> Any:
    """Stores the voice and starts a first sentence in it. It gives the picker's update."""
    made: list[Enrolled] = []

    async def watch(event: Event) -> None:
        made.extend([event] if isinstance(event, Enrolled) else [])

    await (reply := await play(visitor, events, watch)).finished()
    if not made:
        visitor.conversation(CONVERSATION).remove(reply)
        raise reply.error or BadInput("That was stopped. Your recording is still here.")
    sample = await speak(visitor, text.strip() or SAMPLE, made[0].id, language)
    sample.notes += reply.notes  # advice on the recording
    return gr.update(choices=[(made[0].name, made[0].id)], value=made[0].id)
