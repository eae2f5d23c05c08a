"""The parts of a tab with a conversation: its examples, and the bar in which a question is put together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import gradio as gr

from backend.config.showcase import Example
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question
from backend.errors import BadInput, BoothError
from backend.events import drain
from ui.components import Pictures, Recorder, Transcript
from ui.layout import Page, button
from ui.rendering import render
from ui.visitor import Visitor, in_browser, on

# It is given the visitor, the question, and the values of the tab's choices.
Ask = Callable[..., Awaitable[object]]

_LOOKING: WeakKeyDictionary[Conversation, asyncio.Task[None]] = WeakKeyDictionary()


def welcome(page: Page, tab: str, title: str, hint: str, orb: bool = False) -> list[tuple[gr.Button, Example]]:
    """What an empty conversation shows. It gives the buttons of that tab's examples."""
    examples = {index: each for index, each in enumerate(page.booth.showcase.examples) if each.tab == tab}
    hint = f"{hint} Or try one of these:" if examples else hint
    with gr.Column(elem_classes="welcome"):
        gr.HTML(render("welcome", title=title, hint=hint, orb=orb), apply_default_css=False)
        with gr.Row(elem_classes="examples"):
            buttons = []
            for index, example in examples.items():
                look = f"example example-{index}" + " pictured" * bool(example.picture)
                buttons.append((button(example.label, "wave" if example.audio else "none", look), example))
    return buttons


class Composer:
    def __init__(self, page: Page, transcript: Transcript, placeholder: str, stage: Pictures | None = None) -> None:
        """`stage` holds the tab's picture, where that is not attached to a question."""
        self._page, self._has_stage = page, stage is not None
        name = self._name = transcript.conversation
        with gr.Row(elem_classes="composer"):
            self.pictures = stage or Pictures(f"{name}-pictures")
            self.recorder = Recorder(f"{name}-recorder", conversation=name)
            self.text = gr.Textbox(
                label="Your question",
                placeholder=placeholder,
                container=False,
                max_lines=6,
                min_width=0,
                elem_classes="draft",
            )
            self._stop = button("Stop", "stop", "tool stop")
            self._send = button("Send", "send", "tool send")
        page.keep_draft(self.text, name)

    def connect(self, ask: Ask, choices: Sequence[Any], examples: list[tuple[gr.Button, Example]]) -> None:
        page, name = self._page, self._name

        async def send(
            request: gr.Request, text: str, clip: str | None, pictures: tuple[str, ...], *chosen: str
        ) -> Any:
            visitor, question = page.visitor(request), Question(text.strip(), pictures, clip)
            conversation = visitor.conversation(name)
            is_new_picture = pictures and not (pictures == (conversation.subject,) and conversation.items)
            if question.text or clip or is_new_picture:
                await ask(visitor, question, *chosen)
            elif not conversation.active_replies:  # or it is a key pressed twice
                raise BadInput("There is nothing to send yet. Speak, type or add a picture.")
            return "", None, gr.skip() if self._has_stage else ()

        parts = [self.text, self.recorder, self.pictures]
        # A recording is finished, an open camera takes its picture, and uploads arrive, before the question goes.
        settle = f"() => omnibooth.settle('{self.recorder.elem_id}', '{self.pictures.elem_id}')"
        settled = in_browser([self._send.click, self.text.submit, self.recorder.stop_recording], settle)
        on(settled.then, send, [*parts, *choices], parts)
        page.stop_on([self._stop.click, self.recorder.start_recording], name)
        for example_button, example in examples:
            on(example_button.click, self._trying(example, ask), choices)

    def start_over_button(self) -> None:
        async def start_over(request: gr.Request) -> Any:
            await self._page.visitor(request).conversation(self._name).clear()
            return "", None, ()

        on(
            button("Start over", "restart", "quiet last").click,
            start_over,
            (),
            [self.text, self.recorder, self.pictures],
        )

    def _trying(self, example: Example, ask: Ask) -> Ask:
        async def try_example(request: gr.Request, *chosen: str) -> None:
            visitor, booth = self._page.visitor(request), self._page.booth
            question = Question(example.question)
            if example.picture:
                question.picture_ids = (
                    await booth.admit_media(visitor.token, "picture", example.picture.read_bytes()),
                )
            if example.audio:
                question.clip_id = await booth.admit_media(visitor.token, "clip", example.audio.read_bytes())
            await ask(visitor, question, *chosen)

        return try_example


def connect_retry(page: Page, transcript: Transcript, choices: Sequence[Any]) -> None:
    async def retry(request: gr.Request, event: gr.EventData, voice: str, language: str) -> None:
        await page.visitor(request).ask_again(transcript.conversation, str(event.id), voice, language)

    on(transcript.retry, retry, choices)


def look_ahead(visitor: Visitor, conversation: Conversation, media_id: str) -> None:
    """Lets the model study a picture while the visitor is still thinking of a question."""

    async def look() -> None:
        with suppress(BoothError):  # the question will say why
            await drain(visitor.booth.look_ahead(conversation, media_id))

    if earlier := _LOOKING.get(conversation):
        earlier.cancel()
    _LOOKING[conversation] = task = asyncio.create_task(look())
    task.add_done_callback(lambda _: _LOOKING.get(conversation) is task and _LOOKING.pop(conversation))
