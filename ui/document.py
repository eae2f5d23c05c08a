"""Gives Gradio's HTML document our link preview, our script, and words for a page that fails to load."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assets import ASSETS
from backend.config.showcase import Showcase
from ui.rendering import render

_GRADIOS_PREVIEW = re.compile(rb'<meta\s+(?:property="og:|name="twitter:)[^>]*>\s*')


class Document:
    def __init__(self, app: ASGIApp, showcase: Showcase, build: str) -> None:
        self._app, self._showcase, self._build = app, showcase, build

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_document = scope["path"] == "/" and scope["method"] == "GET"
        if is_document:  # it is edited here, so it must come uncompressed
            scope = {**scope, "headers": [header for header in scope["headers"] if header[0] != b"accept-encoding"]}
        start, body = {}, b""

        async def edit(message: Message) -> None:
            nonlocal start, body
            if message["type"] == "http.response.start" and scope["path"].endswith(".js") and "/page/" in scope["path"]:
                MutableHeaders(scope=message)["Cache-Control"] = "no-cache"  # or an upgrade would mix old and new
            if not is_document:
                return await send(message)
            if message["type"] == "http.response.start":
                start = dict(message)
                return None
            body += message.get("body", b"")
            if not message.get("more_body"):
                body = self._edited(body, str(Request(scope).base_url))
                MutableHeaders(scope=start)["Content-Length"] = str(len(body))
                await send(start)
                await send({"type": "http.response.body", "body": body})

        await self._app(scope, receive, edit)

    def _edited(self, html: bytes, address: str) -> bytes:
        # First in the head, so that our script runs before Gradio's.
        # Style sheets that Gradio is given, it rewrites, and breaks every selector with a comma in brackets.
        sheets = sorted(sheet.name for sheet in (ASSETS / "page").glob("*.css"))
        head = render("head", showcase=self._showcase, address=address, build=self._build, sheets=sheets).encode()
        html = _GRADIOS_PREVIEW.sub(b"", html).replace(b"<head>", b"<head>" + head, 1)
        before, tag, after = html.rpartition(b"</body>")
        return before + render("notices").encode() + tag + after
