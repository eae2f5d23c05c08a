"""What the console's tabs share."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Any

import gradio as gr

from backend.booth import Booth
from backend.errors import BoothError, SetupError
from backend.gate.text import well_formed
from backend.strays import Stray, find_strays

PRIVATE: dict[str, Any] = {"api_visibility": "private", "queue": False, "show_progress": "hidden"}
_LONGEST_CELL = 400
_NUMBERS = count()


@dataclass
class Console:
    booth: Booth
    blocks: gr.Blocks
    tab_bar: gr.Tabs
    timer: gr.Timer
    strays: list[Stray] = field(default_factory=list)
    correction: list[Any] = field(default_factory=list)  # the Answers tab's questions, answer, and what they replace
    _correcting: list[tuple[gr.Button, Any, Callable[[Any], str]]] = field(default_factory=list)

    def look_for_strays(self) -> None:
        self.strays = find_strays(self.booth.settings, self.booth.loader.store.home)

    def follow(self, read: Callable[[], Awaitable[Sequence[object]]], outputs: list[Any]) -> None:
        """Keeps components up to date. Only what has changed is sent, because a table would lose its selection."""
        shown = gr.State([0] * len(outputs))

        async def changes(before: list[int]) -> Any:
            values = await read()
            marks = [hash(repr(value)) for value in values]
            return marks, *(gr.skip() if a == b else value for value, a, b in zip(values, marks, before, strict=True))

        gr.on([self.blocks.load, self.timer.tick], changes, [shown], [shown, *outputs], **PRIVATE)

    def correct_button(self, source: Any, look: str = "button", question_of: Callable[[Any], str] = str) -> None:
        """Makes a button that takes the question in this field to the Answers tab."""
        self._correcting.append((button("Write the right answer", look), source, question_of))

    def connect_corrections(self) -> None:
        for asking, source, question_of in self._correcting:

            async def correct(value: Any, question_of: Callable[[Any], str] = question_of) -> Any:
                return question_of(value or ""), "", "", gr.Tabs(selected="Answers")

            reveal(asking.click(correct, source, [*self.correction, self.tab_bar], **PRIVATE), self.correction[0])


def button(label: str, look: str = "button") -> gr.Button:
    return gr.Button(label, elem_classes=look.split(), scale=0, min_width=0)


def outcome() -> gr.Textbox:
    """A line that says how an action went. It is a text box, so that a name or a question in it stays text."""
    options: dict[str, Any] = {"interactive": False, "container": False, "max_lines": 12}
    return gr.Textbox(label="Last action", show_label=False, elem_classes="outcome", placeholder=" ", **options)


def reveal(event: Any, component: Any) -> Any:
    """Scrolls to a component once an event is over. On a phone it is seldom on the screen already."""
    component.elem_id = component.elem_id or f"revealed-{next(_NUMBERS)}"
    event.then(None, js=f"() => reveal('{component.elem_id}')", **PRIVATE)
    return event


def confirmed(asking: gr.Button, question: str, answer: str, cancel_on: Sequence[Any] = ()) -> Any:
    """Puts the question here, shown once `asking` is clicked, and returns the event of saying yes."""
    with gr.Row(elem_id=(row := f"confirm-{next(_NUMBERS)}"), elem_classes=["buttons", "confirming"]):
        gr.Markdown(question)
        yes, no = button(answer, "button danger"), button("Cancel")
    asking.click(None, js=f"() => askFirst('{row}', true)", **PRIVATE)
    gr.on([yes.click, no.click, *cancel_on], None, js=f"() => askFirst('{row}', false)", **PRIVATE)
    return yes.click


def act(trigger: Any, action: Callable[..., Awaitable[str]], inputs: Sequence[Any], result: gr.Textbox) -> Any:
    """Runs an action, and shows what it says or why it was refused."""

    @wraps(action)
    async def timed(*values: object) -> str:
        try:
            said = await action(*values)
        except (BoothError, SetupError) as error:
            said = str(error)
        return stamped(said)

    return reveal(trigger(timed, list(inputs), result, **PRIVATE), result)


def stamped(said: str) -> str:
    return f"{time.strftime('%R')} {said}"


def table(*columns: str, **options: Any) -> gr.Dataframe:
    """Each column is its heading and its width. Cells are of the type "str", so that visitors' words stay text."""
    headers, _, widths = zip(*(column.rpartition(" ") for column in columns), strict=True)
    options |= {"interactive": False, "wrap": True, "buttons": [], "datatype": "str", "type": "array"}
    return gr.Dataframe(headers=list(headers), column_widths=list(widths), **options)


def cut(text: str) -> str:
    text = well_formed(text)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


async def take_upload(path: str) -> tuple[str, bytes]:
    """Returns an upload's name and bytes, and removes it from Gradio's cache."""
    file = Path(path)
    try:
        return file.name, await asyncio.to_thread(file.read_bytes)
    except OSError as error:
        raise SetupError(f"{file.name} is no longer here. Choose it again.") from error
    finally:
        await asyncio.to_thread(file.unlink, missing_ok=True)
