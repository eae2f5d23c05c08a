"""The Share tab: the showcase as a folder, and the snippet that puts the booth in another site's page."""

from html import escape
from typing import Any

import gradio as gr

from ui.console.parts import PRIVATE, Console, act, button, outcome, reveal

LABEL = "Share"

_ADDRESS = "() => new URL('..', location.href).href"


def build(console: Console, tab: gr.Tab) -> None:
    booth = console.booth
    with gr.Column(elem_classes="card"):
        gr.Markdown(
            "## Take it along\nYour look, answers and documents. Unzip it, "
            "and start any booth with `--showcase showcase/showcase.toml`."
        )
        with gr.Row(elem_classes="buttons"):
            button("Export the showcase", "button primary").click(
                None, js="() => download('showcase.zip', 'showcase.zip')"
            )
    with gr.Column(elem_classes="card"):
        gr.Markdown("## Put it in your own page\nThe microphone works only if both pages are served over HTTPS.")
        sites = gr.Textbox(label="Sites that may show it", placeholder="https://www.example.com")
        with gr.Row(elem_classes="buttons"):
            allow = button("Allow these sites")
        result = outcome()
        address = gr.Textbox(elem_classes="unseen")
        snippet = gr.Textbox(label="Snippet", interactive=False, lines=3)
        with gr.Row(elem_classes="buttons"):
            copy = button("Copy the snippet")
        copied = outcome()

    async def read_snippet(url: str) -> Any:
        attributes = f'src="{escape(url)}" title="{escape(booth.showcase.title)}" allow="microphone; camera; autoplay"'
        return (
            " ".join(booth.showcase.frame_ancestors),
            f'<iframe {attributes} style="width: 100%; height: 700px; border: 0"></iframe>',
        )

    async def allow_sites(listed: str) -> str:
        await booth.editor.set_keys({"frame_ancestors": (listed or "").replace(",", " ").split()})
        return "Saved."

    tab.select(read_snippet, address, [sites, snippet], js=_ADDRESS, **PRIVATE)
    reveal(copy.click(None, snippet, copied, js="(html) => copy(html)", **PRIVATE), copied)
    act(allow.click, allow_sites, [sites], result)
