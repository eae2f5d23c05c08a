"""The parts of a tab with a conversation: its examples, and the bar in which a question is put together."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from backend.config.showcase import Example
from backend.errors import BadInput
from backend.sessions.items import Question
from backend.text.phrasebook import phrasebooks
from ui.components import Pictures, Recorder, Transcript
from ui.layout import Page, button
from ui.live.commands import Ask
from ui.rendering import render
from ui.visitor import Visitor, in_browser, on


def welcome(page: Page, tab: str, title: str | dict[str, str], hint: str, orb: bool = False) -> dict[int, gr.Button]:
    """Builds what an empty conversation shows, and returns the buttons of that tab's examples by their numbers."""
    examples = examples_of(page, tab)
    hint = f"{hint} Or try one of these:" if examples else hint
    own = " own-words" if "examples" in page.booth.showcase.model_fields_set else ""
    with gr.Column(elem_classes="welcome"):
        gr.HTML(render("welcome", title=title, hint=hint, orb=orb, notice=ai_notice()), apply_default_css=False)
        with gr.Row(elem_classes="examples"):
            buttons = {}
            for index, example in examples.items():
                look = f"example example-{index}{own}" + " pictured" * bool(example.picture)
                buttons[index] = button(example.label, "wave" if example.audio else "none", look)
    return buttons


def examples_of(page: Page, tab: str) -> dict[int, Example]:
    examples = enumerate(page.booth.showcase.examples)
    return {index: each for index, each in examples if each.tab == tab and _can_be_asked(page, each)}


def ai_notice() -> dict[str, str]:
    """Returns it in each language, for the page to choose from."""
    return {language: book.sentences["is_an_ai"] for language, book in phrasebooks().items()}


def _can_be_asked(page: Page, example: Example) -> bool:
    needs = {name for name, file in (("see", example.picture), ("hear", example.audio)) if file}
    return needs <= page.booth.abilities


class Composer:
    """The browser owns the draft (assets/page/composer.js), so no answer from the server can overwrite it."""

    def __init__(
        self, page: Page, transcript: Transcript, placeholder: str, has_stage: bool = False, prefills: bool = True
    ) -> None:
        """`has_stage` says that the tab has a Pictures of its own, named after the conversation as this one's is."""
        self._page, self._name = page, transcript.conversation
        with gr.Row(elem_classes="composer"):
            if not has_stage:
                Pictures(f"{self._name}-pictures", prefills=prefills)
            self.recorder = Recorder(f"{self._name}-recorder", conversation=self._name)
            self._text = gr.Textbox(
                label="Your question",
                placeholder=placeholder,
                container=False,
                max_lines=6,
                min_width=0,
                interactive=True,
                elem_id=f"{self._name}-draft",
                elem_classes="draft",
            )
            self._stop = button("Stop", "stop", "tool stop")
            self._send = button("Send", "send", "tool send")
        page.keep_draft(self._text, self._name)

    def connect(self, ask: Ask, choices: Sequence[Any], examples: dict[int, gr.Button]) -> None:
        self._page.askers[self._name] = ask
        in_browser([self._send.click, self._text.submit, self.recorder.stop_recording], self._js("send"), choices)
        self._page.stop_on([self._stop.click, self.recorder.start_recording], self._name)
        for index, example in examples.items():
            in_browser(example.click, self._js("tryExample", f"{index}, "), choices)

    def closing_buttons(self) -> None:
        download = button("Download the conversation", "download", "tool last")
        in_browser(download.click, f"() => omnibooth.download('page/conversations/{self._name}', 'conversation.zip')")
        in_browser(button("Start over", "restart", "quiet").click, self._js("startOver"))

    def _js(self, method: str, first: str = "") -> str:
        return f"(...choices) => {{ omnibooth.composer('{self._name}').{method}({first}choices); }}"


def is_empty(visitor: Visitor, name: str, question: Question) -> bool:
    """Whether Send had nothing to send. That is an error, unless it is a key pressed twice during a reply."""
    if question.text or question.clip_id or question.picture_ids:
        return False
    if not visitor.conversation(name).active_replies:
        raise BadInput("There is nothing to send yet. Speak, type or add a picture.")
    return True


def connect_retry(page: Page, transcript: Transcript, choices: Sequence[Any]) -> None:
    async def retry(request: gr.Request, event: gr.EventData, voice: str, language: str) -> None:
        await page.visitor(request).ask_again(transcript.conversation, str(event.id), voice, language)

    on(transcript.retry, retry, choices)
