"""The colours and type that Gradio's own parts share with ours."""

from urllib.parse import quote

import gradio as gr

from assets import ASSETS
from backend.config.showcase import Showcase

# Gradio's variables, in terms of those in base.css.
_COLOURS = {
    "body_text_color": "var(--ink)",
    "body_text_color_subdued": "var(--soft)",
    "background_fill_primary": "var(--card)",
    "background_fill_secondary": "var(--sunk)",
    "block_background_fill": "transparent",
    "block_border_width": "0",
    "block_title_text_color": "var(--soft)",
    "block_label_text_color": "var(--soft)",
    "border_color_primary": "var(--line)",
    "input_background_fill": "var(--card)",
    "input_border_color": "var(--line)",
    "input_border_color_focus": "var(--accent-ink)",
    "input_border_width": "1px",
    "input_placeholder_color": "var(--soft)",
    "checkbox_background_color_selected": "var(--accent-ink)",
    "checkbox_border_color": "var(--soft)",
    "table_even_background_fill": "var(--card)",
    "table_odd_background_fill": "var(--card)",
}


def theme() -> gr.themes.Base:
    # System fonts, so that the page asks no other host for anything.
    fonts = ["Inter", "ui-sans-serif", "system-ui", "Segoe UI", "Roboto", "Helvetica Neue", "Arial", "sans-serif"]
    base = gr.themes.Base(font=[gr.themes.Font(name) for name in fonts], font_mono=[gr.themes.Font("monospace")])
    colours: gr.themes.Base = base.set(**_COLOURS, **{f"{name}_dark": value for name, value in _COLOURS.items()})
    return colours


def showcase_css(showcase: Showcase) -> str:
    """The accent, the icons, and the examples' pictures."""
    rules = [accent_css(showcase.accent)]
    for icon in sorted((ASSETS / "icons").glob("*.svg")):  # inline, so that one first shown offline is not blank
        rules.append(f'.icon-{icon.stem} {{ --icon: url("data:image/svg+xml,{quote(icon.read_text().strip())}"); }}')
    for index in (index for index, example in enumerate(showcase.examples) if example.picture):
        rules.append(f'.example-{index}::after {{ background-image: url("page/examples/{index}/picture"); }}')
    return "\n".join(rules)


def accent_css(accent: str) -> str:
    return f":root {{ --accent: {accent}; --on-accent: {on_accent(accent)}; }}"


def on_accent(accent: str) -> str:
    """Whichever of black and white can be read on it."""
    digits = accent[1:] if len(accent) == 7 else "".join(2 * digit for digit in accent[1:])
    channels = [(value / 255) ** 2.2 for value in bytes.fromhex(digits)]
    luminance = sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), channels, strict=True))
    return "#000" if luminance > 0.18 else "#fff"
