"""What the page and an MCP client send, for tests that need no browser or more visitors than browsers."""

import asyncio
import json
import secrets
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace

import httpx
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

_HTTP = httpx.Client(timeout=600, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0))
_CONSOLES = {}  # their events, which do not change as the page's do


def page_event(url, handler, *data, headers=None):
    """Runs the first of the page's handlers with this name, and gives Gradio's "data" or its "error"."""
    events = _CONSOLES.get(url) or _HTTP.get(f"{url}/config", headers=headers).json()["dependencies"]
    if url.endswith("/console"):
        _CONSOLES[url] = events
    index = next(event["id"] for event in events if event["api_name"] == handler)
    call = {"fn_index": index, "data": data, "session_hash": secrets.token_hex(8)}
    return _HTTP.post(f"{url}/gradio_api/run/predict", json=call, headers=headers).json()


def erase(url, visitor, headers=None):
    result = page_event(url, "erase", headers={"X-Visitor": visitor, **(headers or {})})
    assert "error" not in result, result


@contextmanager
def open_page(url, visitor=None):
    """Gives the page's headers, and its updates as they come."""
    headers = {"X-Visitor": visitor or secrets.token_hex(8), "X-Page": secrets.token_hex(8)}
    with _HTTP.stream("POST", f"{url}/page/updates", json={}, headers=headers) as response:
        lines = response.raise_for_status().iter_lines()
        yield headers, (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def page_status(url):
    """The HTML of the panel that lists the models."""
    with open_page(url) as (_, updates):
        return next(update["html"] for update in updates if update["type"] == "status")


def page_turn(url, text, visitor=None, clip=None, voice="none", shown=None):
    """A question on the Talk tab. `shown` gets each drawing of its reply, and `refusal` says why it had none."""
    turn = SimpleNamespace(
        outcome="refused", refusal=None, text="", shown=[] if shown is None else shown, has_sound=False
    )
    with open_page(url, visitor) as (headers, updates):
        earlier = next(update["order"] for update in updates if update.get("name") == "talk")
        if clip_id := clip and secrets.token_hex(8):
            _HTTP.put(f"{url}/page/media/{clip_id}?kind=clip", content=clip, headers=headers).raise_for_status()
        question = {"id": secrets.token_hex(8), "text": text, "clip": clip_id, "choices": [voice, "auto"]}
        if (sent := _HTTP.post(f"{url}/page/talk/ask", json=question, headers=headers)).is_error:
            turn.refusal = sent.json()["error"]["message"]
            return turn
        for update in updates:
            turn.has_sound |= update["type"] == "sound"
            for item in (saved for item_id, saved in update.get("items", {}).items() if item_id not in earlier):
                if item["saved"]["kind"] == "reply":
                    turn.outcome, turn.text = item["saved"]["outcome"], item["saved"]["text"]
                    turn.shown.append(item["html"])
                    if turn.outcome != "running":
                        return turn
    raise AssertionError("The page's updates ended before its reply did.")


@asynccontextmanager
async def mcp_session(url, headers=None):
    async with (
        httpx.AsyncClient(headers=headers, timeout=600) as http,
        streamable_http_client(f"{url}/gradio_api/mcp/", http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        yield session


def _over_mcp(url, headers, ask):
    async def asking():
        async with mcp_session(url, headers) as session:
            return await ask(session)

    return asyncio.run(asking())


def list_tools(url, headers=None):
    return _over_mcp(url, headers, ClientSession.list_tools).tools


def call_tool(url, name, arguments, headers=None):
    """The tool's results. A refusal is raised as gradio_client raises it."""
    result = _over_mcp(url, headers, lambda session: session.call_tool(name, arguments))
    if result.isError:
        raise AppError(result.content[0].text)
    results = tuple(part.text for part in result.content)
    return results if len(results) > 1 else results[0]  # as gradio_client does
