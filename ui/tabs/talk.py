"""The Talk tab: push-to-talk, typing and hands-free, all in one conversation."""

import gradio as gr

from backend.sessions.items import Question
from ui.components import Call, Transcript
from ui.composer import Composer, ai_notice, connect_retry, examples_of, is_empty, welcome
from ui.layout import Page, button
from ui.model_settings import model_settings
from ui.visitor import Visitor, in_browser

LABEL = "Talk"


def build(page: Page) -> None:
    with gr.Column(elem_classes=["card", "chat"]):
        hint = "Press the microphone, speak, and press it again."
        showcase = page.booth.showcase
        examples = welcome(page, "talk", showcase.greeting or "Ask me anything, out loud.", hint, orb=True)
        transcript = Transcript("talk")
        composer = Composer(page, transcript, "Speak or type")
    with gr.Row(elem_classes="options-row"):
        if "hear" in page.booth.abilities:
            labels = [(index, each.label) for index, each in examples_of(page, "talk").items()]
            call = Call("talk", showcase, labels, ai_notice())
            in_browser(button("Start a call", "phone", "button primary").click, call.js("open"))
        choices = [page.voice_picker(), page.language_picker()]
        hands_free = gr.Checkbox(
            label="Hands-free", container=False, min_width=0, elem_classes=["switch", "hands-free"]
        )
        patient = gr.Checkbox(label="Don't listen while speaking", container=False, min_width=0, elem_classes="patient")
        composer.closing_buttons()
    if page.booth.offers_settings:
        model_settings(page)

    async def ask(visitor: Visitor, question: Question, voice: str, language: str) -> None:
        if not is_empty(visitor, "talk", question):
            await visitor.ask("talk", question, voice, language)

    composer.connect(ask, choices, examples)
    connect_retry(page, transcript, choices)
    settings: list[gr.Checkbox | gr.Dropdown] = [hands_free, patient, *choices]
    in_browser([each.change for each in settings], composer.recorder.js("listen"), settings)
    in_browser(composer.recorder.stop, "() => false", outputs=[hands_free])
    in_browser(patient.input, "(on) => omnibooth.choices.set('patient', on)", [patient])
    in_browser(page.blocks.load, "() => omnibooth.choices.get('patient') === 'true'", outputs=[patient])
