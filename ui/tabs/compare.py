"""The Compare tab: one question, two responders, side by side."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from backend.answering.pictures.layout import has_text, is_a_chart
from backend.booth import Booth
from backend.errors import BoothError
from backend.gate.chat import check_picture_count
from backend.gate.text import check_length
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question, Reply
from ui.components import Transcript
from ui.composer import Composer, is_empty, welcome
from ui.layout import Page, picker
from ui.visitor import Visitor, in_browser, on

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
        composer = Composer(page, Transcript("compare", elem_classes="side-by-side"), "Ask both", prefills=False)
    with gr.Row(elem_classes="options-row"):
        language = page.language_picker()
        composer.start_over_button()

    async def offer_models(left: str, right: str) -> Any:
        """Lists the responders, which a fallback can change. By default as many sides as possible see."""
        offered = _responders(booth)
        names = [name for _, name in offered]
        seeing = [name for name in names if _sees(booth, name)]
        in_order = dict.fromkeys([*seeing, *names] if len(seeing) > 1 else [names[0], *seeing, *names])
        defaults = [*in_order, names[0]][:2]
        chosen = [name if name in names else default for name, default in zip((left, right), defaults, strict=True)]
        return [gr.update(choices=offered, value=name) for name in chosen]

    composer.connect(_ask, [language, *sides], examples)
    for at, side in enumerate(sides):
        in_browser(side.input, f"(name) => omnibooth.drafts.set('side{at}', name)", [side])
    chosen = "() => [0, 1].map((at) => omnibooth.drafts.get(`side${at}`) ?? '')"
    offered = on(page.status.change, offer_models, sides, sides, js=chosen, trigger_mode="always_last")
    # The visitor may have chosen while that was on its way.
    in_browser(
        offered.success,
        "(...shown) => shown.map((name, at) => omnibooth.drafts.get(`side${at}`) ?? name)",
        sides,
        sides,
    )


async def _ask(visitor: Visitor, question: Question, language: str, *models: str) -> None:
    booth, conversation, options = visitor.booth, visitor.conversation("compare"), visitor.options(None, language)
    labels = [_label(booth, model) for model in models]
    shown = [item.label for item in conversation.items if isinstance(item, Reply) and not item.is_the_booths]
    if (before := conversation.last_question) and shown != labels:  # other models get what is on the screen
        is_repeated = not (question.text or question.clip_id)
        if is_repeated or any(_sees(booth, model) for model in models):
            question.picture_ids = question.picture_ids or before.picture_ids
        if is_repeated:
            question.text = "\n".join(filter(None, [before.text, before.transcript]))
    if is_empty(visitor, "compare", question):
        return
    check_length(question.text, booth.settings.max_text_characters, "messages")
    check_picture_count(len(question.picture_ids), booth.settings)
    await conversation.clear(keep=question.picture_ids)
    taker, is_second = booth.turn_taker(conversation), False
    taker.start_transcript(question, options.language)  # once, so that both models get the same words
    await taker.add(question)
    for model, label in zip(models, labels, strict=True):
        reply = Reply(page=visitor.page, label=label)
        is_blind = bool(question.picture_ids) and _sees(booth, model) is False
        if is_blind and await _has_text(visitor, question):
            reply.notes.append("This model cannot see, so it is given the text that was read in the picture.")
        elif is_blind:
            others = [label for label, name in _responders(booth) if _sees(booth, name) and name not in models]
            reply.notes.append("This model cannot see pictures, so it sits this one out.")
            reply.notes += [f"Choose {others[0]} above, and press Send."] if others else []
            conversation.add_finished(reply, "done")
            continue
        try:
            taker.respond(replace(options, model=model, text_will_do=is_blind), reply, second_opinion=is_second)
        except BoothError as error:
            reply.error = error
            conversation.add_finished(reply, "failed")
        else:
            assert reply.task
            reply.task.add_done_callback(partial(_credit, booth, conversation, reply))
            is_second = True


async def _has_text(visitor: Visitor, question: Question) -> bool:
    booth = visitor.booth
    if not any(each.needs_ocr for each in booth.fleet.loaded("respond").values()):
        return False
    with suppress(BoothError):  # the other side says why
        pictures = [booth.media.picture(visitor.token, each) for each in question.picture_ids]
        readings = [await booth.ocr.read(each) for each in pictures]
        return any(has_text(each) and not is_a_chart(each) for each in readings)
    return False


def _credit(booth: Booth, conversation: Conversation, reply: Reply, _: object) -> None:
    """Shows the booth's own answer once, under its own name, and starts a model's clock at the shared transcript."""
    if reply.outcome == "done" and not reply.written:
        conversation.remove(reply)
    elif reply.is_the_booths:
        reply.label, reply.timings = f"{booth.showcase.assistant} itself, with no model", {}
        conversation.changed(reply)
    elif heard := reply.timings.get("heard"):
        reply.timings = {name: at - heard for name, at in reply.timings.items() if name not in ("admitted", "heard")}
        conversation.changed(reply)


def _sees(booth: Booth, model: str) -> bool | None:
    """None until the model has loaded."""
    capabilities = booth.fleet.loaded("respond").get(model)
    return bool(capabilities.max_pictures) if capabilities else None


def _responders(booth: Booth) -> list[tuple[str, str]]:
    return [(engine.title, engine.name) for engine in booth.engines() if engine.role == "respond"]


def _label(booth: Booth, model: str) -> str:
    return next((label for label, name in _responders(booth) if name == model), model[:80])
