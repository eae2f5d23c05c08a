"""Puts the tabs together and mounts them beside the API."""

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from assets import ASSETS
from backend.booth import Booth
from backend.errors import NotFound
from backend.showcase import Showcase
from ui.header import header
from ui.pictures import pictures_tab
from ui.talk import talk_tab
from ui.theme import accent_css, theme
from ui.voices import voices_tab

_TABS = {"talk": ("Talk", talk_tab), "pictures": ("Pictures", pictures_tab), "voices": ("Voices", voices_tab)}


def build_page(booth: Booth, showcase: Showcase) -> gr.Blocks:
    page = gr.Blocks(title=showcase.title, analytics_enabled=False, fill_width=True)
    with page:
        header(booth, showcase)
        with gr.Tabs(elem_id="tabs"):
            for name, (label, build) in _TABS.items():
                with gr.Tab(label, id=name):
                    build(booth, showcase)
    # Gradio caps even async events at max_threads. The booth's own waiting room must be the only line.
    page.max_threads = 2 * (booth.settings.max_turns + booth.settings.max_waiting)
    page.queue(default_concurrency_limit=None, api_open=False)
    return page


def mount_page(app: FastAPI, booth: Booth, showcase: Showcase) -> FastAPI:
    @app.get("/page/examples/{index}/{kind}")
    async def example_file(index: int, kind: str) -> FileResponse:
        if not (0 <= index < len(showcase.examples) and kind in ("audio", "picture")):
            raise NotFound("There is no such example. Reload the page.")
        if (path := getattr(showcase.examples[index], kind)) is None:
            raise NotFound(f"This example has no {kind}. Reload the page.")
        return FileResponse(path)

    app.mount("/page", StaticFiles(directory=ASSETS / "page"))
    mounted: FastAPI = gr.mount_gradio_app(
        app,
        build_page(booth, showcase),
        path="/",
        theme=theme(),
        css=accent_css(showcase.accent),
        css_paths=sorted((ASSETS / "page").glob("*.css")),
        favicon_path=str(ASSETS / "page" / "mark.svg"),
        footer_links=[],
        ssr_mode=False,  # its Node proxy would hide the API
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        max_file_size=1,  # media travels inside events, so Gradio's file cache stays empty
    )
    return mounted
