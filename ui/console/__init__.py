"""The owner's console: a Gradio app of stock parts, which backend/api/access.py keeps behind --operator-key."""

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import RedirectResponse, Response

from assets import ASSETS
from backend.api.console_login import CONSOLE, SCRIPT
from backend.booth import Booth
from ui.console import answers, changes, day, documents, live, look, share, trying, votes
from ui.console.parts import Console, button
from ui.gradio_private import poll_the_queue_slowly
from ui.theme import accent_css, theme

_TABS = (live, documents, look, trying, answers, day, votes, changes, share)


def mount_console(app: FastAPI, booth: Booth) -> None:
    @app.get(CONSOLE)
    async def with_a_slash() -> Response:
        return RedirectResponse(f"{CONSOLE[1:]}/")

    sheets = "".join((ASSETS / name).read_text() for name in ("page/base.css", "console/console.css"))
    gr.mount_gradio_app(
        app,
        _blocks(booth),
        path=CONSOLE,
        head=f"{SCRIPT}<style>{accent_css(booth.showcase.accent)}{sheets}</style>",
        theme=theme(),
        footer_links=[],
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
    )


def _blocks(booth: Booth) -> gr.Blocks:
    blocks = gr.Blocks(title="Omnibooth console", analytics_enabled=False, fill_width=True)
    with blocks, gr.Column(elem_id="booth", elem_classes="console"):
        with gr.Row(elem_classes="masthead"):
            gr.Markdown("# Console", elem_classes="brand")
            button("Sign out", "quiet").click(None, js="() => signOut()")
        timer = gr.Timer(1)  # not among the tabs, where Gradio would count it as one
        with gr.Tabs(elem_id="tabs") as tab_bar:
            console = Console(booth, blocks, tab_bar, timer)
            console.look_for_strays()
            for module in _TABS:
                with gr.Tab(module.LABEL, id=module.LABEL, render_children=True) as tab:
                    module.build(console, tab)
        console.connect_corrections()
    poll_the_queue_slowly(blocks)
    return blocks
