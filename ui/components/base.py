"""What our components share."""

import json
from typing import Any

import gradio as gr

from ui.rendering import as_literal, render


class Component(gr.HTML):
    def __init__(
        self, elem_id: str, script: str, config: dict[str, Any], shown: dict[str, Any] | None = None, **options: Any
    ) -> None:
        """`script` names its class in the browser and its template. Both get `config`, and the template `shown`."""
        arguments = f"'{script}', '{elem_id}', {{ element, trigger, props, watch }}, {json.dumps(config)}"
        super().__init__(
            html_template=as_literal(render(script.lower(), **config, **shown or {})),
            js_on_load=f"omnibooth.mount({arguments})",
            apply_default_css=False,
            elem_id=elem_id,
            **options,
        )

    def js(self, method: str) -> str:
        """For an event's `js`: calls a method of this component in the browser, with the event's inputs."""
        return f"(...inputs) => omnibooth.call('{self.elem_id}', '{method}', ...inputs)"
