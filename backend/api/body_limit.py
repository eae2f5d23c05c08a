"""Refuses a request with too many bytes before they are in memory. It covers the page's routes too."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backend.api.plumbing import refusal
from backend.errors import TooLarge

_AROUND_THE_FILE = 2**20


class BodyLimit:
    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app, self._most_bytes = app, most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        is_base64 = not headers.get("content-type", "").startswith("multipart/")
        room = self._most_bytes * (4 if is_base64 else 3) // 3 + _AROUND_THE_FILE
        too_large = TooLarge(
            f"This upload is larger than {self._most_bytes // 2**20} MB. Send a smaller or shorter one."
        )
        if int(headers.get("content-length") or 0) > room:
            return await refusal(too_large)(scope, receive, send)

        async def counted() -> Message:
            nonlocal room
            message = await receive()
            room -= len(message.get("body", b""))
            if room < 0:
                raise too_large
            return message

        await self._app(scope, counted, send)
