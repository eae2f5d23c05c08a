"""Puts the tabs together and mounts them beside the API."""

from collections.abc import Callable
from functools import partial

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from assets import ASSETS
from backend.booth import Booth
from backend.errors import NotFound
from ui.compare import compare_tab, responders
from ui.conversation import conversation_tab
from ui.engine_room import engine_room_tab
from ui.header import header
from ui.theme import accent_css, theme
from ui.voices import voices_tab

_TABS: dict[str, tuple[str, Callable[[Booth], None]]] = {
    "talk": ("Talk", partial(conversation_tab, "talk")),
    "pictures": ("Pictures", partial(conversation_tab, "pictures")),
    "voices": ("Voices", voices_tab),
    "compare": ("Compare", compare_tab),
    "engine_room": ("Engine room", engine_room_tab),
}


def build_page(booth: Booth, join_at: str | None) -> gr.Blocks:
    possible = {"compare": len(responders(booth)) > 1, "voices": booth.fleet.has("speak")}
    page = gr.Blocks(title=booth.showcase.title, analytics_enabled=False, fill_width=True)
    with page:
        header(booth, join_at)
        with gr.Tabs(elem_id="tabs"):
            for name in dict.fromkeys(booth.showcase.tabs):
                label, build = _TABS[name]
                if possible.get(name, True):
                    with gr.Tab(label, id=name):
                        build(booth)
    # Gradio caps even async events at max_threads. The booth's own waiting room must be the only line.
    page.max_threads = 2 * (booth.settings.max_turns + booth.settings.max_waiting)
    page.queue(default_concurrency_limit=None, api_open=False)
    return page


def mount_page(app: FastAPI, booth: Booth, join_at: str | None = None) -> FastAPI:
    showcase = booth.showcase
    logo = showcase.logo or ASSETS / "page" / "mark.svg"

    @app.get("/page/logo")
    async def logo_file() -> FileResponse:
        return FileResponse(logo)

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
        build_page(booth, join_at),
        path="/",
        theme=theme(),
        css=accent_css(showcase.accent),
        css_paths=sorted((ASSETS / "page").glob("*.css")),
        favicon_path=str(logo),
        footer_links=[],
        ssr_mode=False,  # its Node proxy would hide the API
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        max_file_size=1,  # media travels inside events, so Gradio's file cache stays empty
    )
    return mounted
