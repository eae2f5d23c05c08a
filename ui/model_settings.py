"""The panel in which a visitor sets the model's system prompt, temperature and length."""

import gradio as gr

from backend.gate.requests import ModelSettings, Sampling
from ui.layout import Page
from ui.visitor import in_browser, on

_LONGEST_PROMPT, _HOTTEST, _MOST_TOKENS = 4000, 2, 512


def model_settings(page: Page) -> None:
    """Builds the panel. Its values are kept with the Talk tab's conversation, and sent again at each connection."""
    booth, usual = page.booth, page.booth.showcase.system_prompt
    with gr.Accordion("Model settings", open=False, elem_classes="settings"):
        prompt = gr.Textbox(usual, label="System prompt", lines=2, max_length=_LONGEST_PROMPT, interactive=True)
        with gr.Row():
            is_set = gr.Checkbox(label="Set the temperature", container=False, elem_classes="switch")
            temperature = gr.Slider(0, _HOTTEST, 0.7, step=0.1, label="Temperature", buttons=[], interactive=True)
            length = gr.Slider(
                16, _MOST_TOKENS, _MOST_TOKENS, step=16, label="Most tokens", buttons=[], interactive=True
            )

    async def keep(request: gr.Request, text: str, has_heat: bool, heat: float, tokens: float) -> None:
        text, tokens = (text or "")[:_LONGEST_PROMPT], min(max(1, int(tokens)), _MOST_TOKENS)
        sampling = Sampling(
            tokens if tokens < _MOST_TOKENS else None, min(max(0, heat), _HOTTEST) if has_heat else None
        )
        if booth.offers_settings:
            page.visitor(request).conversation("talk").settings = ModelSettings(
                None if text == usual else text, sampling
            )

    fields = [prompt, is_set, temperature, length]
    in_browser(temperature.input, "() => true", outputs=[is_set])
    page.keep_values("settings", fields)
    on([page.status.change, *(each.change for each in fields)], keep, fields, trigger_mode="always_last")  # type: ignore[attr-defined]
