"""The colours and type that Gradio's own parts share with ours."""

import gradio as gr


def theme() -> gr.themes.Base:
    # System fonts, so that the page asks no other host for anything.
    fonts = ["Inter", "ui-sans-serif", "system-ui", "Segoe UI", "Roboto", "Helvetica Neue", "Arial", "sans-serif"]
    base = gr.themes.Base(font=[gr.themes.Font(name) for name in fonts], font_mono=[gr.themes.Font("monospace")])
    colours: gr.themes.Base = base.set(body_background_fill="#f5f5fa", body_background_fill_dark="#0e0e17")
    return colours


def accent_css(accent: str) -> str:
    """The accent, and whichever of black and white can be read on it."""
    digits = accent[1:] if len(accent) == 7 else "".join(2 * digit for digit in accent[1:])
    channels = [(value / 255) ** 2.2 for value in bytes.fromhex(digits)]
    luminance = sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), channels, strict=True))
    return f":root {{ --accent: {accent}; --on-accent: {'#000' if luminance > 0.18 else '#fff'}; }}"
