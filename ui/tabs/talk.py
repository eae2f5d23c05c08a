"""The Talk tab: push-to-talk, typing and hands-free, all in one conversation."""

import gradio as gr

from backend.config.showcase import in_language
from backend.sessions.items import Question
from ui.components import Transcript
from ui.composer import Composer, connect_retry, is_empty, welcome
from ui.layout import Page
from ui.model_settings import model_settings
from ui.visitor import Visitor, in_browser

LABEL = "Talk"


def build(page: Page) -> None:
    with gr.Column(elem_classes=["card", "chat"]):
        hint = "Press the microphone, speak, and press it again."
        showcase = page.booth.showcase
        title = in_language(showcase.greeting, showcase.first_language) or "Ask me anything, out loud."
        examples = welcome(page, "talk", title, hint, orb=True)
        transcript = Transcript("talk")
        composer = Composer(page, transcript, "Speak or type")
    with gr.Row(elem_classes="options-row"):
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
