"""The Pictures tab: one picture on show, and a conversation about it."""

from dataclasses import replace

import gradio as gr

from backend.sessions.items import Question
from backend.errors import BadInput
from ui.components import Pictures, Transcript
from ui.composer import Composer, connect_retry, look_ahead, welcome
from ui.layout import Page
from ui.visitor import Visitor, on

LABEL = "Pictures"


def build(page: Page) -> None:
    with gr.Row(elem_classes=["two-up", "with-stage"]):
        stage = Pictures("pictures-stage", subject_of="pictures", elem_classes="card")
        with gr.Column(elem_classes=["card", "chat"]):
            examples = welcome(page, "pictures", "", "Ask about it by voice or by text.")
            transcript = Transcript("pictures")
            composer = Composer(page, transcript, "Ask about it", stage)
    with gr.Row(elem_classes="options-row"):
        choices = [page.voice_picker(), page.language_picker()]
        composer.start_over_button()

    async def show(pictures: tuple[str, ...], request: gr.Request) -> None:
        conversation = (visitor := page.visitor(request)).conversation("pictures")
        if pictures and pictures[0] != conversation.subject:
            await conversation.clear(subject=pictures[0])
            look_ahead(visitor, conversation, pictures[0])

    async def ask(visitor: Visitor, question: Question, voice: str, language: str) -> None:
        if not question.picture_ids:
            raise BadInput("Add a picture first, then ask about it.")
        if (subject := question.picture_ids[0]) != visitor.conversation("pictures").subject:
            await visitor.conversation("pictures").clear(subject)
        await visitor.ask("pictures", replace(question, picture_ids=()), voice, language)

    composer.connect(ask, choices, examples)
    connect_retry(page, transcript, choices)
    on(stage.upload, show, [stage], trigger_mode="always_last")
