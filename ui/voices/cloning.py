"""Making a voice from a recording, an upload or an exported file."""

import time
from contextlib import aclosing
from functools import partial
from itertools import count
from typing import Any

import gradio as gr

from backend.errors import BadInput, BoothError
from backend.events import Enrolled, Event, Note
from backend.turns.turn import Events
from backend.voices.consent import CHALLENGE_SECONDS, PASSAGE
from ui.components import Recorder
from ui.layout import Page, Picker
from ui.visitor import Visitor, in_browser, on
from ui.voices.playing import CONVERSATION, SAMPLE, play, read_aloud

_SECONDS_TO_READ, _SECONDS_BETWEEN_CHECKS = 180, 5


class CloningForm:
    def __init__(self, page: Page) -> None:
        self._page, self._is_spoken = page, page.booth.settings.consent_mode == "spoken"
        gr.Markdown("## Read this aloud.")
        first = "" if self._is_spoken else PASSAGE
        kept = ' translate="no" lang="en"' if self._is_spoken else ""  # only an English reading can be checked
        self._passage = gr.HTML(
            first, html_template=f"<blockquote{kept}>${{value}}</blockquote>", apply_default_css=False
        )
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

        async def offer_passage(shown: str, is_reading: bool, request: gr.Request) -> Any:
            """Replaces a passage that is spent or about to expire, but not while it is being read."""
            token = page.visitor(request).token
            challenge = booth.enrolment.challenge_with(token, shown)
            is_fresh = challenge and time.monotonic() - challenge.issued < CHALLENGE_SECONDS - _SECONDS_TO_READ
            return gr.skip() if is_fresh or (challenge and is_reading) else booth.enrolment.challenge(token).passage

        async def enrol(request: gr.Request, recording: str | None, agreed: bool, passage: str, *sample: str) -> Any:
            visitor = page.visitor(request)
            if not recording:  # it was removed while an earlier one was being checked
                return gr.skip()
            challenge = booth.enrolment.challenge_with(visitor.token, passage)
            consent = (challenge.id if challenge else "") if self._is_spoken else "attested" * agreed
            names = {each.name for each in await booth.voices.choices(visitor.token)}
            name = next(name for n in count(1) if (name := f"My voice {n}" if n > 1 else "My voice") not in names)
            steps = partial(booth.enrolment.enrol, booth.media.recording(visitor.token, recording), name, consent, None)
            chosen = await _learn(visitor, booth.turns.run(visitor.token, steps), *sample)
            booth.media.remove(visitor.token, recording)  # only the reference is kept
            return chosen, recording

        async def import_file(request: gr.Request, path: str, agreed: bool, *sample: str) -> Any:
            visitor = page.visitor(request)
            steps = partial(
                booth.enrolment.import_file, await page.files.take(path, visitor.token), "attested" * agreed
            )
            return await _learn(visitor, booth.turns.run(visitor.token, steps), *sample)

        recorder, passage = self._recorder, self._passage
        inputs, outputs = [recorder, self._consent, passage, text, language], [voice, recorder]
        current = f"async (_, ...rest) => [await ({recorder.js('current')})(), ...rest]"
        enrolled = on(recorder.stop_recording, enrol, inputs, outputs, js=current, trigger_mode="always_last")
        imported = on(self._import.upload, import_file, [self._import, self._consent, text, language], [voice])
        for made in (enrolled, imported):
            page.refresh_voices(in_browser(made.success, "(id) => omnibooth.choices.set('voice', id)", [voice]).then)
        page.stop_on(recorder.start_recording, CONVERSATION)
        if self._is_spoken:
            is_reading = "(shown) => [shown, Boolean(document.querySelector('#voices .mic.recording'))]"
            tick = page.timer("voices", _SECONDS_BETWEEN_CHECKS).tick
            in_browser(passage.change, recorder.js("remove"))  # a reading of the last passage is of no more use
            for trigger in ([page.status.change, tick], enrolled.success, enrolled.failure):
                on(trigger, offer_passage, [passage, self._consent], [passage], js=is_reading)


async def _learn(visitor: Visitor, events: Events, text: str, language: str) -> Any:
    """Stores the voice, starts a first sentence in it, and returns the picker's update."""
    made: list[Enrolled] = []

    async def watch(event: Event) -> None:
        made.extend([event] if isinstance(event, Enrolled) else [])

    await (reply := await play(visitor, events, watch)).finished()
    if not made:
        visitor.conversation(CONVERSATION).remove(reply)
        raise reply.error or BadInput("That was stopped. Your recording is still here.")

    async def first_sentence() -> Events:
        try:
            async with aclosing(read_aloud(visitor, text.strip() or SAMPLE, made[0].id, language)) as spoken:
                async for event in spoken:
                    yield event
        except BoothError:
            yield Note(f"Your voice is saved as “{made[0].name}”. Only this text could not be said in it.")
            raise

    (await play(visitor, first_sentence())).notes += reply.notes  # advice on the recording
    return gr.update(choices=[(made[0].name, made[0].id)], value=made[0].id)
