"""Authentication and origin checks, as middleware in front of every route, file and socket."""

import binascii
import html
import ipaddress
import re
import secrets
from base64 import b64decode
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backend.api.console_login import CONSOLE, LOGIN, ConsoleLogins, login_page
from backend.api.plumbing import bearer_token, refusal
from backend.booth import Booth
from backend.config.settings import on_a_space
from backend.errors import BoothError, Forbidden, NotFound, Unauthorized

# The Gradio routes that are allowed. Others follow links or keep history. ui/files.py guards the file routes.
_GRADIO_ROUTES = re.compile(
    r"/gradio_api/(queue/(join|data)|run/\w+/?|call/.+|cancel|reset/?|info/?|app_id/?|heartbeat/[\w-]+"
    r"|upload|upload_progress|file=.+|mcp(/.*)?)"
)
_THE_HUB = "https://huggingface.co"
_LOGIN_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title><body style="font: 1.2rem system-ui; margin: 20vh auto; max-width: 24em; padding: 1em">
<h1>{title}</h1><p>{message}</p><p><a href="">Try again</a></p></html>"""
# Nobody can register a name under these domains, so they cannot be used for DNS rebinding.
_PRIVATE_ENDINGS = (".localhost", ".local", ".test", ".internal", ".home.arpa")


class Access:
    def __init__(self, app: ASGIApp, booth: Booth, logins: ConsoleLogins) -> None:
        self._app, self._settings, self._loader, self._logins = app, booth.settings, booth.loader, logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if error := self._objection(request):
            response = _as_a_page(error, _is_console(request)) if _wants_a_page(request) else refusal(error)
            if isinstance(error, Unauthorized) and not (_is_console(request) and _is_a_browser(request)):
                realm = "Omnibooth console" if _is_console(request) else "Omnibooth"
                response.headers["WWW-Authenticate"] = f'Basic realm="{realm}", charset="UTF-8"'
            return await response(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                if _is_console(request) and "/assets/" not in scope["path"]:
                    headers["Cache-Control"] = "no-store"  # or Back would show it after a sign-out
                sites = "" if _is_console(request) else self._framing_sites()
                # With no list, a public booth may be embedded anywhere, as every Space is.
                if sites or _is_console(request) or not self._settings.public:
                    headers.append("Content-Security-Policy", f"frame-ancestors 'self' {sites}".strip())
            await send(message)

        await self._app(scope, receive, send_guarded)

    def _framing_sites(self) -> str:
        listed = [*self._settings.frame_ancestors.split(), *self._loader.loaded.showcase.frame_ancestors]
        if listed and on_a_space():
            listed.append(_THE_HUB)  # which shows the Space's own page in a frame
        return " ".join(dict.fromkeys(listed))

    def _objection(self, request: HTTPConnection) -> BoothError | None:
        path = request.scope["path"]
        if path in ("/health", "/health/live"):
            return None
        if _is_from_another_site(request):
            return Forbidden("Another site's page cannot use this booth. Open the booth's own.", code="cross_site")
        settings = self._settings
        # A browser repeats a Basic password until it is closed, for whoever uses it next.
        has_operator_key = _has_one_of(request, settings.operator_key, as_basic=not _is_a_browser(request))
        if _is_console(request):
            if not settings.operator_key:
                return NotFound("This booth has no console. Start it with --operator-key.")
            if not (has_operator_key or path in (CONSOLE, LOGIN) or self._logins.admit(request)):
                return Unauthorized("The console needs the operator's key. Sign in, or send it as a bearer token.")
            path = path.removeprefix(CONSOLE)
        elif settings.locked and not (has_operator_key or _has_one_of(request, settings.auth, settings.api_key)):
            return Unauthorized(
                "This booth is locked. Log in, or send its API key as a bearer token, as X-API-Key or as the password."
            )
        if not self._answers_to(request.headers.get("host", "")):
            message = "This booth does not answer to that name. Its owner can add it to OMNIBOOTH_HOSTS."
            return Forbidden(message, code="unknown_host")
        if path.startswith("/gradio_api/") and not _GRADIO_ROUTES.fullmatch(path):
            return NotFound("There is no such route. The routes are listed in docs/api.md.")
        return None

    def _answers_to(self, host: str) -> bool:
        """Whether the Host header is one of ours. This stops DNS rebinding."""
        settings = self._settings
        if settings.public or settings.locked:
            return True
        name = re.sub(r":\d+$", "", host.lower()).strip("[]")
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            named = settings.hosts.lower().replace(",", " ").split()
            return "." not in name or name.endswith(_PRIVATE_ENDINGS) or name in named


def _is_console(request: HTTPConnection) -> bool:
    return f"{request.scope['path']}/".startswith(f"{CONSOLE}/")


def _wants_a_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _is_a_browser(request: HTTPConnection) -> bool:
    """Whether a browser sent this. Over plain HTTP it sends no Sec-Fetch headers, so others are checked too."""
    headers = request.headers
    asks_for_a_page = _wants_a_page(request) and headers.get("user-agent", "").startswith("Mozilla/")
    return asks_for_a_page or "sec-fetch-site" in headers or "referer" in headers


def _has_one_of(request: HTTPConnection, *keys: SecretStr | None, as_basic: bool = True) -> bool:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    given = [bearer_token(request).encode("latin-1")]
    if as_basic and scheme.lower() == "basic":
        try:
            given = [login := b64decode(encoded), login.partition(b":")[2]]
        except (binascii.Error, ValueError):
            given = []
    # A private Space takes the Authorization header for itself.
    given.append(request.headers.get("x-api-key", "").strip().encode("latin-1"))
    known = [key.get_secret_value().encode() for key in keys if key]
    return any(secrets.compare_digest(each, secret) for each in given for secret in known)


def _as_a_page(error: BoothError, is_console: bool) -> Response:
    if (is_login := isinstance(error, Unauthorized)) and is_console:
        return login_page(error.status)
    title = "This booth is locked" if is_login else "This page cannot be shown"
    message = "Ask its host for the login, or for the key to give as the password." if is_login else error.message
    return HTMLResponse(_LOGIN_PAGE.format(title=title, message=html.escape(message)), error.status)


def _is_from_another_site(request: HTTPConnection) -> bool:
    """Whether this is a cross-site request. Only browsers send these headers, and a page cannot forge them."""
    headers = request.headers
    if (origin := headers.get("origin")) is None or headers.get("sec-fetch-site") == "same-origin":
        return False
    try:
        return urlsplit(origin).netloc not in filter(None, (headers.get("host"), headers.get("x-forwarded-host")))
    except ValueError:
        return True
