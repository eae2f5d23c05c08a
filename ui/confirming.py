"""A question before something that cannot be undone. A frame on another site may be given no browser dialog."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import gradio as gr

from ui.layout import button
from ui.visitor import in_browser

_NUMBERS = count()


def confirmed(
    asking: gr.Button, question: str, answer: str, only_on: str = "all", cancel_on: Sequence[Any] = ()
) -> Any:
    """Puts the question here, shown once `asking` is clicked, and returns the event of saying yes.

    Where the media query `only_on` does not hold, the click itself is the yes.
    """
    with gr.Row(elem_id=(row := f"confirm-{next(_NUMBERS)}"), elem_classes=["buttons", "confirming"]):
        gr.Markdown(question)
        yes, no = button(answer, "trash", "button danger"), button("Cancel", "none")
    in_browser(asking.click, f"() => omnibooth.confirm('{row}', '{only_on}')")
    in_browser([yes.click, no.click, *cancel_on], f"() => omnibooth.dismiss('{row}')")
    return yes.click
