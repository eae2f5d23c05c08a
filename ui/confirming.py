"""A question before something that cannot be undone. A frame on another site may be given no browser dialog."""

from typing import Any

import gradio as gr

from ui.layout import button
from ui.visitor import in_browser


def confirmed(asking: gr.Button, question: str, answer: str) -> Any:
    """Puts the question here, shown once `asking` is clicked. It gives the event of saying yes."""
    with gr.Row(visible=False, elem_classes=["buttons", "confirming"]) as row:
        gr.Markdown(question)
        yes, no = button(answer, "trash", "button danger"), button("Cancel", "none")
    in_browser(asking.click, "() => ({ __type__: 'update', visible: true })", outputs=[row])
    in_browser([yes.click, no.click], "() => ({ __type__: 'update', visible: false })", outputs=[row])
    return yes.click
