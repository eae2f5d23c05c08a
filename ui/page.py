"""Puts the header, the tabs and the named endpoints together as one Gradio app."""

import asyncio
import pkgutil
from importlib import import_module

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.routing import Mount

from assets import ASSETS
from backend.api.plumbing import explain_errors
from backend.booth import Booth
from backend.media.data_urls import to_base64
from backend.media.output import wav_header
from ui import tabs
from ui.components import Status, Transcript
from ui.confirming import confirmed
from ui.document import Document
from ui.endpoints import add_endpoints
from ui.file_routes import file_routes
from ui.files import Files
from ui.gradio_private import StaleEvent, allow_events_at_once, numbering_events_from, poll_the_queue_slowly
from ui.layout import Page, button
from ui.live import live_routes
from ui.rendering import as_literal, render
from ui.theme import showcase_css, theme
from ui.visitor import in_browser

_MOST_EVENTS = 10_000


def build_app(booth: Booth, files: Files, join_at: str | None, build: str) -> FastAPI:
    """`build` names this version of the page. An open page that hears of another reloads."""
    page = _page(booth, files, build)
    blocks, showcase = page.blocks, booth.showcase
    conversations = [block.conversation for block in blocks.blocks.values() if isinstance(block, Transcript)]
    app = FastAPI(openapi_url=None)
    app.state.retired = asyncio.Event()
    explain_errors(app)
    app.add_middleware(Document, showcase=showcase, build=build)
    app.include_router(live_routes(booth, files, conversations, page.askers, build, join_at))
    app.include_router(file_routes(files, blocks))
    app.mount("/page", StaticFiles(directory=ASSETS / "page"))
    mounted: FastAPI = gr.mount_gradio_app(
        app,
        blocks,
        path="/",
        theme=theme(),
        css=showcase_css(showcase),
        favicon_path=str(showcase.logo or ASSETS / "page" / "mark.svg"),
        footer_links=[],
        ssr_mode=False,  # its Node proxy would hide the API
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        mcp_server=True,
    )
    gradio_app = next(route.app for route in reversed(mounted.routes) if isinstance(route, Mount))
    assert isinstance(gradio_app, FastAPI)
    gradio_app.add_exception_handler(StaleEvent, _refuse_stale_event)
    return mounted


async def _refuse_stale_event(*_: object) -> Response:
    message = "The booth has changed since this page or client connected. Reload it, or connect again."
    return JSONResponse({"error": message, "code": "stale_page"}, 409)


def _page(booth: Booth, files: Files, build: str) -> Page:
    showcase, settings = booth.showcase, booth.settings
    added = [module.name for module in pkgutil.iter_modules(tabs.__path__) if not module.name.startswith("_")]
    names = showcase.tabs if "tabs" in showcase.model_fields_set else (*showcase.tabs, *added)
    blocks = gr.Blocks(title=showcase.title, analytics_enabled=False, fill_width=True)
    # Each build has numbers of its own, so that a stale page's event cannot reach another handler.
    with blocks, numbering_events_from(blocks, (1 + int(build[:9], 16)) * _MOST_EVENTS):
        with gr.Column(elem_id="booth", elem_classes=[f"can-{each}" for each in sorted(booth.abilities)]):
            page, each_tab = _header(booth, files, blocks), {}
            with gr.Tabs(elem_id="tabs") as tab_bar:
                for name in dict.fromkeys(names):
                    module = import_module(f"ui.tabs.{name}")
                    if getattr(module, "is_possible", bool)(booth):
                        with gr.Tab(module.LABEL, id=name, elem_id=name, render_children=True) as each_tab[name]:
                            module.build(page)
            if showcase.keep_log or showcase.privacy_url:
                _privacy_notice(page)
        page.connect(tab_bar, each_tab)
        with gr.Column(visible=False), numbering_events_from(blocks, 0):  # so a client outlives a new build
            add_endpoints(page)
    # The booth's own queue must be the only one.
    allow_events_at_once(blocks, 2 * (settings.max_turns + settings.max_waiting))
    blocks.queue(default_concurrency_limit=None, api_open=False)
    poll_the_queue_slowly(blocks)
    return page


def _privacy_notice(page: Page) -> None:
    showcase = page.booth.showcase
    with gr.Row(elem_classes="log-notice"):
        gr.HTML(html_template=as_literal(render("privacy", showcase=showcase)), apply_default_css=False, min_width=0)
        erase = button("Erase mine", "trash", "quiet") if showcase.keep_log else None
    if erase:
        question = "Erase your questions, conversations and voices? This cannot be undone."
        page.erase_on(confirmed(erase, question, "Erase"))


def _header(booth: Booth, files: Files, blocks: gr.Blocks) -> Page:
    settings = booth.settings
    limits = {
        "uploadMb": settings.max_upload_mb,
        "clipSeconds": settings.max_clip_seconds,
        "pictures": settings.max_pictures,
    }
    with gr.Row(elem_classes="masthead"):
        brand = as_literal(render("brand", showcase=booth.showcase))
        gr.HTML(html_template=brand, apply_default_css=False, min_width=0, elem_classes="brand")
        next_visitor = button("Next visitor", "visitor", "button primary next") if booth.showcase.booth_mode else None
        page = Page(booth, files, blocks, Status({**limits, "wavHeader": to_base64(wav_header(0))}))
        in_browser(button("Join on your phone", "qr", "tool join").click, page.status.js("showJoinCode"))
        in_browser(button("Switch between light and dark", "theme", "tool").click, "() => omnibooth.switchTheme()")
    if next_visitor:
        # A thumb strays more easily than a mouse, so a phone is asked first.
        question = "Erase this visitor's conversations and voices?"
        page.erase_on(
            confirmed(next_visitor, question, "Erase", only_on="(max-width: 760px), (max-height: 500px)"), False
        )
    return page
