"""The Compare tab: one question, two responders."""

from dataclasses import replace
from typing import Any

import gradio as gr

from backend.gate.chat import check_picture_count
from backend.gate.text import check_length
from backend.booth import Booth
from backend.sessions.items import Question, Reply
from backend.errors import BoothError
from ui.components import Transcript
from ui.composer import Composer, welcome
from ui.layout import Page, picker
from ui.visitor import Visitor, on

LABEL = "Compare"


def is_possible(booth: Booth) -> bool:
    return len(_responders(booth)) > 1


def build(page: Page) -> None:
    booth, responders = page.booth, _responders(page.booth)
    with gr.Column(elem_classes=["card", "chat"]):
        with gr.Row(elem_classes="sides"):
            sides = [
                picker(f"{side} model", responders, value=responders[at][1])
                for at, side in enumerate(("Left", "Right"))
            ]
        hint = "Speak, type or attach a picture. Both answer at the same time."
        examples = welcome(page, "talk", "One question, two models.", hint)
        composer = Composer(page, Transcript("compare", elem_classes="side-by-side"), "Ask both")
    with gr.Row(elem_classes="options-row"):
        language = page.language_picker()
        composer.start_over_button()

    async def ask(visitor: Visitor, question: Question, language: str, *models: str) -> None:
        conversation, options = visitor.conversation("compare"), visitor.options(None, language)
        check_length(question.text, booth.settings.max_text_characters, "messages")
        check_picture_count(len(question.picture_ids), booth.settings)
        # Heard once, and before either clock starts, so that both are timed from the same question.
        if question.clip_id and (
            transcribing := booth.start_transcript(booth.clip(visitor.token, question.clip_id), options.language)
        ):
            question.transcript, question.transcribing = (await transcribing).text, transcribing
        await conversation.clear()
        conversation.add(question)
        for model in models:
            reply, capabilities = (
                Reply(page=visitor.page, label=_label(booth, model)),
                booth.capabilities("respond").get(model),
            )
            try:
                if question.picture_ids and capabilities and not capabilities.max_pictures:
                    reply.notes.append("This model cannot see pictures, so it sits this one out.")
                    conversation.add_finished(reply, "done")
                else:
                    conversation.respond(replace(options, model=model), reply)
            except BoothError as error:
                reply.error = error
                conversation.add_finished(reply, "failed")

    async def offer_models(*chosen: str) -> Any:
        """A fallback can take a responder's place."""
        offered = _responders(booth)
        names = [name for _, name in offered]
        return [gr.update(choices=offered, value=name if name in names else names[0]) for name in chosen]

    composer.connect(ask, [language, *sides], examples)
    on(page.status.change, offer_models, sides, sides, trigger_mode="always_last")


def _responders(booth: Booth) -> list[tuple[str, str]]:
    return [(engine.model.rpartition("/")[2], engine.name) for engine in booth.engines() if engine.role == "respond"]


def _label(booth: Booth, model: str) -> str:
    return next((label for label, name in _responders(booth) if name == model), model[:80])
