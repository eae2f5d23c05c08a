"""The Transcribe tab: clips, as each chosen listener hears them, with babble and an error rate if those are wanted."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Annotated, Any

import gradio as gr
from pydantic import Field, TypeAdapter

from backend.booth import Booth
from backend.errors import BadInput
from backend.gate.requests import ListenRequest
from backend.gate.text import check_length
from backend.sessions.items import Listened, Question, Reply
from backend.sessions.transcripts import after, mark_errors, own_words
from backend.text.languages import language_code
from backend.turns.turn import Events
from ui.babble import babble_slider, in_babble
from ui.components import Recorder, Transcript
from ui.layout import Page, button
from ui.live.requests import Id
from ui.rendering import render
from ui.visitor import Visitor, in_browser, on

LABEL = "Transcribe"

_NAME, _MOST_CLIPS, _LONGEST_TRUE_TEXT = "transcribe", 20, 50_000
_EXAMPLE_TEXT = "Could I have two large coffees and a slice of lemon cake, please?"  # of assets/examples/order.flac
_Clips = Annotated[list[tuple[Id, str]], Field(max_length=_MOST_CLIPS)]  # each with its file's name
_CLIPS = TypeAdapter[_Clips](_Clips)


def is_possible(booth: Booth) -> bool:
    return booth.fleet.has("listen")


def build(page: Page) -> None:
    listeners = [(each.title, each.name) for each in page.booth.engines() if each.role == "listen"]
    with gr.Row(elem_classes=["two-up", "transcribing"]):
        with gr.Column(elem_classes=["card", "fields"]):
            gr.Markdown("## Record, or drop clips here.")
            with gr.Row(elem_classes="buttons"):
                recorder = Recorder(f"{_NAME}-recorder", most=_MOST_CLIPS)
                example = button("Try an example", "wave")
            chosen = gr.CheckboxGroup(
                listeners, value=[name for _, name in listeners], label="Listeners", elem_classes="listeners"
            )
            babble = babble_slider()
            truth = gr.Textbox(label="True text, with a line for each clip", lines=2, max_lines=8, interactive=True)
            with gr.Row(elem_classes="buttons"):
                again, stop = button("Transcribe again", "restart"), button("Stop", "stop", "button stop")
        with gr.Column(elem_classes=["card", "chat"]):
            hint = "Each listener's own words appear here. Click a phrase to hear it."
            gr.HTML(
                render("welcome", title="", hint=hint, orb=True, notice=None),
                apply_default_css=False,
                elem_classes="welcome",
            )
            Transcript(_NAME)
    with gr.Row(elem_classes="options-row"):
        language = page.language_picker()
        clear = button("Start over", "restart", "quiet last")

    async def transcribe(request: gr.Request, clips: str | None, names: list[str], level: float, *rest: str) -> None:
        if not (named := _CLIPS.validate_json(clips or "[]")):
            raise BadInput("Record or add a clip first.")
        if not names:
            raise BadInput("Choose at least one listener.")
        await _transcribe(page.visitor(request), named, names, level, *rest)

    async def transcribe_if_any(request: gr.Request, clips: str | None, *rest: Any) -> None:
        if _CLIPS.validate_json(clips or "[]"):
            await transcribe(request, clips, *rest)

    async def rescore(request: gr.Request, true_text: str, code: str) -> None:
        await _score(page.visitor(request), true_text, code)

    async def start_over(request: gr.Request) -> None:
        await page.visitor(request).conversation(_NAME).clear()

    inputs = [recorder, chosen, babble, truth, language]
    options = {
        "js": f"async (_, ...rest) => [await ({recorder.js('current')})(), ...rest]",
        "trigger_mode": "always_last",
    }
    on([recorder.stop_recording, again.click], transcribe, inputs, **options)
    on(babble.release, transcribe_if_any, inputs, **options)
    on(truth.change, rescore, [truth, language], trigger_mode="always_last")
    shown = in_browser(example.click, f"() => {_EXAMPLE_TEXT!r}", outputs=[truth])
    in_browser(shown.then, f"() => ({recorder.js('fetch')})('page/example-clip')")
    on(in_browser(clear.click, recorder.js("discard")).then, start_over)
    in_browser(clear.click, "() => ''", outputs=[truth])
    page.stop_on([stop.click, recorder.start_recording], _NAME)
    page.keep_values(_NAME, [babble, truth])


async def _transcribe(
    visitor: Visitor, clips: Sequence[tuple[str, str]], names: list[str], level: float, true_text: str, code: str
) -> None:
    booth, conversation, language = visitor.booth, visitor.conversation(_NAME), language_code(code)
    for clip_id, _ in clips:
        booth.media.clip(visitor.token, clip_id)  # raises if it is gone, before the last results are cleared
    titles = {each.name: each.title for each in booth.engines() if each.role == "listen" and each.name in names}
    blocked = await asyncio.to_thread(booth.loader.loaded.blocked, language)
    await conversation.clear(keep=tuple(clip_id for clip_id, _ in clips))
    conversation.true_text, earlier = true_text or "", None
    for original_id, name in clips:
        clip_id, about = await in_babble(visitor, original_id, level)
        clip = booth.media.clip(visitor.token, clip_id)
        conversation.add(Question(f"{name[:200]} ({about})" if name else about))
        for listener, title in titles.items():
            reply = Reply(page=visitor.page, label=title, listened=(listened := Listened(clip_id, clip.seconds)))
            events = own_words(booth.turns, visitor.token, clip, ListenRequest(language, listener), blocked, listened)
            earlier = conversation.record(_then_scored(after(earlier, events), visitor, code), reply)
    await _score(visitor, true_text, code)


async def _then_scored(events: Events, visitor: Visitor, code: str) -> Events:
    async with aclosing(events):
        async for event in events:
            yield event
    with suppress(BadInput):  # the visitor was told when they gave that text
        await _score(visitor, visitor.conversation(_NAME).true_text, code, only_new=True)


async def _score(visitor: Visitor, true_text: str, code: str, only_new: bool = False) -> None:
    conversation, language = visitor.conversation(_NAME), language_code(code)
    check_length(true_text := true_text or "", _LONGEST_TRUE_TEXT, "text")
    conversation.true_text = true_text
    replies = [each for each in conversation.items if isinstance(each, Reply) and each.listened]
    clips = list(dict.fromkeys(each.listened.clip_id for each in replies if each.listened))
    lines = [true_text] if len(clips) == 1 else true_text.rstrip().splitlines()
    texts, blocked = (
        dict(zip(clips, lines, strict=False)),
        await asyncio.to_thread(visitor.booth.loader.loaded.blocked, language),
    )
    for reply in replies:
        if reply.listened and not (only_new and reply.listened.score):
            await asyncio.to_thread(
                mark_errors, reply.listened, texts.get(reply.listened.clip_id, ""), language, blocked
            )
            conversation.changed(reply)
    if clips and len(lines) > len(clips):
        raise BadInput("The true text has more lines than there are clips. Give each clip one line.")
