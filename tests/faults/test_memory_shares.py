"""What one visitor keeps in memory is limited, and cannot push out what another keeps."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

from harness.page_client import page_turn
from harness.realtime_client import open_line
from harness.servers import wait_until
from tests.fakes import app_with, fake_responder

LONG = "😀" + "x" * 19_000  # which Python keeps in four bytes a character


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with app_with(tmp_path_factory.mktemp("shares"), {"chat": (chat := fake_responder())}, page=True) as app:
        yield SimpleNamespace(**vars(app), chat=chat)


def fill(app, lines, visitor):
    """Adds long items on a new line until one is refused. Returns how many were taken, and the error's code."""
    address = app.url.replace("http", "ws") + "/v1/realtime"
    line = lines.enter_context(connect(address, additional_headers={"X-Visitor": visitor}))
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": LONG}]}
    for taken in range(2000):
        line.send(json.dumps({"type": "conversation.item.create", "item": item}))
        event = next(each for each in map(json.loads, line) if each["type"] in ("error", "conversation.item.done"))
        if event["type"] == "error":
            return taken, event["error"]["code"]
    raise AssertionError("Nothing was refused.")


def test_a_visitors_sessions_share_one_limit_and_many_visitors_one_budget_that_spares_the_light(app):
    page_turn(app.url, "Remember me.", "light")
    with ExitStack() as lines:
        assert [fill(app, lines, "heavy") for _ in range(2)] == [(n, "conversation_too_large") for n in (68, 0)]
        taken, codes = zip(*(fill(app, lines, f"heavy {number}") for number in range(6)), strict=True)
        assert codes[-1] == "full" and (68 + sum(taken)) * 4 * len(LONG) < 30 * 2**20
        assert page_turn(app.url, "Is there room?", "newcomer").outcome == "done"
        assert app.booth.conversations.get("light", "talk").items[0].text == "Remember me."
    wait_until(lambda: not app.booth.memory.kept_text.held["heavy"])
    with ExitStack() as lines:
        assert fill(app, lines, "heavy") == (68, "conversation_too_large")


@pytest.mark.parametrize("field", ["text", "heard", "error", "notes", "sources"])
def test_a_page_cannot_give_back_more_than_the_limit(app, field):
    value = ["x" * 100_000] if field in ("notes", "sources") else "x" * 100_000
    items = [{"kind": "reply", "id": f"r{number}", "text": "", field: value} for number in range(60)]
    headers = {"X-Visitor": "hoarder", "X-Page": "p"}
    refusal = httpx.post(f"{app.url}/page/updates", json={"saved": {"talk": {"items": items}}}, headers=headers)
    assert (refusal.status_code, "5 MB" in refusal.json()["error"]["message"]) == (413, True)
    assert not app.booth.conversations.get("hoarder", "talk").items


def test_a_response_is_cancelled_however_many_items_came_after_it(app, monkeypatch):
    monkeypatch.setattr(app.chat, "script", lambda _: ["It begins. ", 600])
    with open_line(app) as line:
        line.add("Go.")
        line.send("response.create")
        line.until("output_text.delta")
        for number in range(30):
            line.add(f"Item {number}.")
        line.send("response.cancel")
        assert line.until("response.done").response.status == "cancelled"
    wait_until(lambda: not app.chat.active)
