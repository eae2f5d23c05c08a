"""Runs the page beside the API and builds it again for a new showcase or, with --reload, for changed files."""

import asyncio
import hashlib
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from assets import ASSETS
from backend.booth import Booth
from backend.config.profile import HELPER_ROLES
from backend.scheduling.tasks import attempt, cancel
from ui.console import mount_console
from ui.files import Files

log = logging.getLogger(__name__)

_FOLDERS = (Path(__file__).parent, ASSETS / "page", ASSETS / "templates", ASSETS / "icons")
_NOT_RELOADED = ("ui.mounting", "ui.files", "ui.gradio_private")


def mount_page(app: FastAPI, booth: Booth, join_at: str | None = None) -> FastAPI:
    page, api_lifespan = _RunningPage(booth, join_at), app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with api_lifespan(app):
            running = asyncio.create_task(page.run())
            await asyncio.wait([running, asyncio.create_task(page.started.wait())], return_when="FIRST_COMPLETED")
            if running.done():
                running.result()
            try:
                yield
            finally:
                await cancel(running)

    app.router.lifespan_context = lifespan
    if booth.settings.operator_key:
        mount_console(app, booth)
    app.mount("/", page)
    return app


class _RunningPage:
    def __init__(self, booth: Booth, join_at: str | None) -> None:
        self._booth, self._join_at = booth, join_at
        self._files = Files(booth.settings.max_upload_bytes)
        booth.visitors.on_erase["files"] = self._files.sweep
        self._shown, self._version = (booth.showcase, booth.abilities), self._current_version()
        self._app = self._build()
        self.started = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def run(self) -> None:
        """Serves each build of the page in turn. The models and conversations are the booth's, so they stay."""
        try:
            while True:
                async with self._app.router.lifespan_context(self._app):
                    self.started.set()
                    while (newer := await self._rebuilt()) is None:
                        await attempt(self._sweep_files)
                self._app.state.retired.set()  # its streams end, and their pages then hear of the new build
                self._app = newer
        finally:
            self._files.sweep(everything=True)

    async def _sweep_files(self) -> None:
        self._files.sweep()

    async def _rebuilt(self) -> FastAPI | None:
        await asyncio.sleep(0.5)
        watches_files, (showcase, abilities) = self._booth.settings.reload, self._shown
        self._shown = self._booth.showcase, self._booth.abilities
        is_the_same = showcase is self._shown[0] and abilities == self._shown[1] and not watches_files
        try:
            if is_the_same or (version := self._current_version()) == self._version:
                return None
            self._version = version
            if watches_files:
                _forget_the_pages_modules()
            return self._build()
        except Exception:
            log.exception("The page could not be built, so the last one stays")
            return None

    def _build(self) -> FastAPI:
        app: FastAPI = import_module("ui.page").build_app(self._booth, self._files, self._join_at, self._version)
        return app

    def _current_version(self) -> str:
        """Returns a digest of everything that would change the meaning of an open page's events."""
        files = sorted(file for folder in _FOLDERS for file in folder.rglob("*.*") if file.suffix != ".pyc")
        booth, settings = self._booth, self._booth.settings
        roles = [engine.role for engine in booth.engines() if engine.role not in HELPER_ROLES]
        facts: tuple[object, ...] = (
            booth.showcase.as_the_page_shows_it(),
            roles,
            settings.public,
            settings.consent_mode,
        )
        facts += (sorted(booth.abilities), booth.offers_settings)
        return hashlib.sha256(b"".join(file.read_bytes() for file in files) + repr(facts).encode()).hexdigest()[:16]


def _forget_the_pages_modules() -> None:
    for name in [name for name in sys.modules if name.startswith("ui.") and name not in _NOT_RELOADED]:
        del sys.modules[name]
        vars(sys.modules["ui"]).pop(name.removeprefix("ui."), None)
