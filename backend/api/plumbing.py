"""What the routes share: who is asking, reading a body, and errors in OpenAI's shape."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from backend.config.toml_files import explain
from backend.errors import BadInput, BoothError, Full, as_booth_error
from backend.events import Event, Note
from backend.turns.turn import Events
from backend.wire.http import Disconnected, unless_disconnected

Body = TypeVar("Body", bound=BaseModel)

SMALL_BYTES = 2**16  # not worth a thread
_TOKEN_PROTOCOL = "openai-insecure-api-key."


def bearer_token(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    offered: list[str] = request.scope.get("subprotocols", [])  # a browser's WebSocket can send no header
    return next((name.removeprefix(_TOKEN_PROTOCOL) for name in offered if name.startswith(_TOKEN_PROTOCOL)), "")


def visitor_of(request: HTTPConnection) -> str:
    """The caller's visitor token, or an empty string if it sent none."""
    return request.headers.get("x-visitor", "").strip() or bearer_token(request)


async def read_json(request: Request, schema: type[Body]) -> Body:
    """Parses the body as JSON, whatever its content type, with or without a byte-order mark."""
    body = b"".join([chunk async for chunk in request.stream() if chunk])  # request.body() would keep it

    def parsed() -> Body:
        try:
            data = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise BadInput("The body is not valid JSON. Send one JSON object, in UTF-8.") from error
        return validated(schema, data)

    return await asyncio.to_thread(parsed) if len(body) > SMALL_BYTES else parsed()


def release_body(request: Request) -> None:
    """Releases the body's memory lease early, for a route that drops the body long before it answers."""
    request.scope["release_body"]()


def validated(schema: type[Body], data: object) -> Body:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise _invalid(list(error.errors(include_url=False, include_input=False))) from error


async def begun(request: Request, events: Events, *firsts: type[Event]) -> tuple[list[Event], Events]:
    """Waits for the first result, so that an early failure gets an HTTP status. Returns the events so far, and all."""
    early: list[Event] = []

    async def wait() -> None:
        async for event in events:
            early.append(event)
            if isinstance(event, firsts):
                return

    async def replay() -> AsyncGenerator[Event, None]:
        async with aclosing(events):
            for event in early:
                yield event
            async for event in events:
                yield event

    await unless_disconnected(request, wait())
    return early, replay()


def notes_header(events: list[Event]) -> dict[str, str]:
    notes = " ".join(event.message for event in events if isinstance(event, Note))
    return {"X-Omnibooth-Notes": notes.encode("unicode_escape").decode()} if notes else {}


def unsupported(name: str, cure: str = "Leave it out.", param: str | None = None) -> BadInput:
    return BadInput(f'"{name[:40]}" is not supported. {cure}', param=param or name, code="unsupported_parameter")


def refusal(error: BoothError) -> Response:
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, Full) else {}
    # The official client would send the request again by itself, and it has had its second try.
    headers |= {"X-Should-Retry": "false"} if error.status >= 500 else {}
    return JSONResponse(error.as_openai(), error.status, headers)


def explain_errors(app: FastAPI) -> None:
    for kind in (BoothError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)


async def _answer_error(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return refusal(_invalid([{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]))
    if isinstance(error, ClientDisconnect):
        return Response(status_code=Disconnected.status)
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, BoothError):  # raised while the framework was reading the body
            return refusal(error.__cause__)
        plain = BoothError(
            f"{str(error.detail).rstrip('.')}. The routes are listed in docs/api.md.", code="bad_request"
        )
        plain.status = error.status_code
        return refusal(plain)
    return refusal(as_booth_error(error))


def _invalid(problems: list[object]) -> BadInput:
    place = problems[0]["loc"]  # type: ignore[index]
    return BadInput(explain(problems), param=".".join(map(str, place)) or None)
