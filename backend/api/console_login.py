"""The operator's login to the console from a browser. A program sends the key with each request instead.

A browser cannot be made to forget a Basic password, and the booth's own browser is also its visitors'. So a login is a
token that one tab holds. It ends at sign-out, at a restart, and when the console has been left untouched.
"""

import hashlib
import re
import secrets

from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response

from assets import ASSETS
from backend.api.plumbing import read_json
from backend.config.settings import Settings
from backend.errors import Unauthorized

CONSOLE = "/console"
LOGIN = f"{CONSOLE}/login"
SCRIPT = f"<script>{(ASSETS / 'console' / 'console.js').read_text()}</script>"

_COOKIE, _MOST_LOGINS = "omnibooth-console", 100
# What a browser loads before our script can add the token. None of it has the booth's data.
_EMPTY_PAGE = re.compile(
    CONSOLE + r"(/(config|theme\.css|manifest\.json|favicon\.ico|(assets|static|svelte)/.+"
    r"|gradio_api/(info|app_id|upload_progress|heartbeat/[\w-]+))?)?"
)


class _Credentials(BaseModel):
    key: str


class ConsoleLogins:
    def __init__(self, settings: Settings) -> None:
        self._key = settings.operator_key
        self._digests: TTLCache[str, None] = TTLCache(_MOST_LOGINS, settings.console_idle_seconds)

    def admit(self, request: HTTPConnection) -> bool:
        """Whether the request has a live token. The cookie, which every tab shares, opens only the empty page."""
        if (digest := _token_digest(request)) in self._digests:
            if "x-console-touched" in request.headers:
                self._digests[digest] = None
            return True
        return bool(_EMPTY_PAGE.fullmatch(request.scope["path"])) and request.cookies.get(_COOKIE) in self._digests

    def routes(self) -> APIRouter:
        router = APIRouter()
        router.get(LOGIN)(lambda: login_page(200))

        @router.post(LOGIN)
        async def sign_in(request: Request) -> Response:
            given = (await read_json(request, _Credentials)).key
            if not (self._key and secrets.compare_digest(_digest(given), _digest(self._key.get_secret_value()))):
                raise Unauthorized("That is not the operator's key. Use the one that was given to --operator-key.")
            response = JSONResponse({"token": (token := secrets.token_hex(32))})
            self._digests[_digest(token)] = None
            # With no path it is for this folder, wherever a proxy has put that.
            response.set_cookie(_COOKIE, _digest(token), path=None, httponly=True, samesite="strict")
            return response

        @router.delete(LOGIN)
        async def sign_out(request: Request) -> None:
            self._digests.pop(_token_digest(request), None)

        return router


def login_page(status: int) -> Response:
    return HTMLResponse((ASSETS / "console" / "login.html").read_text() + SCRIPT, status)


def _token_digest(request: HTTPConnection) -> str:
    return _digest(request.headers.get("x-console-login", ""))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()
