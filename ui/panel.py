"""A panel is a Gradio component made of a template, a script of the same name, and the calls that it can make."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import gradio as gr
import jinja2

from assets import ASSETS
from backend.errors import as_booth_error
from ui.streams import Json, Stream, Streams, as_json_error

Call = Callable[[Json], Awaitable[Any]]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True, undefined=jinja2.StrictUndefined
)


def panel(name: str, calls: Sequence[Call] = (), streams: Sequence[Stream] = (), **values: object) -> None:
    """A call answers once. A stream sends events until it ends or the page stops it."""
    running = Streams(streams)
    markup = f'<div class="panel" data-module="{name}">{_TEMPLATES.get_template(f"{name}.html").render(values)}</div>'
    component = gr.HTML(
        # Gradio evaluates this as a JavaScript and a Handlebars template, and an owner's title must stay text.
        html_template=re.sub(r"[$`{\\@]", lambda special: f"&#{ord(special.group())};", markup),
        js_on_load=(ASSETS / "page" / "mount.js").read_text(),
        server_functions=[_answering(call) for call in (*calls, running.stop)],
        apply_default_css=False,
        elem_id=name,
    )
    if streams:
        component.submit(
            running.relay, outputs=component, show_progress="hidden", trigger_mode="multiple", api_visibility="private"
        )


def _answering(call: Call) -> Call:
    """A failure goes back as data: the page shows its sentence where Gradio would show a bare "Error"."""

    async def answer(data: Json) -> Json:
        try:
            return {"result": await call(data)}
        except Exception as error:
            return as_json_error(as_booth_error(error))

    answer.__name__ = call.__name__
    return answer
