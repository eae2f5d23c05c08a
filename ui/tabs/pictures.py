"""The Pictures tab: one picture on show, and a conversation about it."""

import gradio as gr

from backend.booth import Booth
from backend.errors import BadInput
from backend.sessions.items import Question
from ui.components import Pictures, Transcript
from ui.composer import Composer, connect_retry, is_empty, welcome
from ui.layout import Page
from ui.visitor import Visitor

LABEL = "Pictures"


def is_possible(booth: Booth) -> bool:
    return "see" in booth.abilities


def build(page: Page) -> None:
    with gr.Row(elem_classes=["two-up", "with-stage"]):
        Pictures("pictures-pictures", subject_of="pictures", elem_classes="card")
        with gr.Column(elem_classes=["card", "chat"]):
            examples = welcome(page, "pictures", "", "Ask about it by voice or by text.")
            transcript = Transcript("pictures")
            composer = Composer(page, transcript, "Ask about it", has_stage=True)
    with gr.Row(elem_classes="options-row"):
        choices = [page.voice_picker(), page.language_picker()]
        composer.closing_buttons()

    async def ask(visitor: Visitor, question: Question, voice: str, language: str) -> None:
        """The picture is the conversation's subject. A question names one only to replace that."""
        conversation = visitor.conversation("pictures")
        if question.picture_ids and question.picture_ids[0] != conversation.subject:
            await conversation.clear(question.picture_ids[0])
        if not conversation.subject:
            raise BadInput("Add a picture first, then ask about it.")
        question.picture_ids = ()
        if not (conversation.items and is_empty(visitor, "pictures", question)):  # a picture alone is described
            await visitor.ask("pictures", question, voice, language)

    composer.connect(ask, choices, examples)
    connect_retry(page, transcript, choices)
