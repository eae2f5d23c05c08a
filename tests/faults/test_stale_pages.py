"""A page or a client that outlives its server's build erases nothing and brings nothing back."""

import sqlite3
from contextlib import closing

import httpx
import pytest
from gradio_client import Client

from backend.console import question_log
from backend.voices.catalogue import bundled_voices
from harness.asking import enrol
from harness.page_client import erase, page_event, page_turn
from harness.servers import free_port, wait_until
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder

pytestmark = pytest.mark.page

ADA = bundled_voices()["ada"].reference
ME, OPERATOR = {"X-Visitor": "me", "X-Page": "p"}, {"Authorization": "Bearer backstage"}


def booth(folder, showcase="", **settings):
    (folder / "show.toml").write_text(showcase)
    engines = {"ears": fake_listener(ADA.text), "chat": fake_responder(), "clone": fake_cloner()}
    return app_with(folder, engines, page=True, showcase=folder / "show.toml", operator_key="backstage", **settings)


def hello(app, **body):
    with httpx.stream("POST", f"{app.url}/page/updates", json=body, headers=ME) as response:
        return next(response.iter_lines())


def logged(app):
    return httpx.get(f"{app.url}/console/log.csv", headers=OPERATOR).text


def test_every_event_of_another_build_is_refused_and_a_gradio_client_goes_on(tmp_path):
    with booth(tmp_path, consent="spoken", port=(port := free_port())) as app:
        events = httpx.get(f"{app.url}/config").json()["dependencies"]
        client = Client(app.url, verbose=False)
    numbers = [event["id"] for event in events if event["api_visibility"] == "private"]
    with closing(client), booth(tmp_path, "keep_log = true", port=port) as app, httpx.Client(headers=ME) as http:
        enrol(app, "me", ADA.wav).raise_for_status()
        for number in (*numbers, *range(4, 4 + len(numbers))):  # the second are those of earlier releases
            call = {"fn_index": number, "data": [], "session_hash": "old"}
            assert http.post(f"{app.url}/gradio_api/run/predict", json=call).json()["code"] == "stale_page"
        assert len(numbers) > 50 and list(tmp_path.glob("voices/*/voice_*"))
        assert client.predict(text="Name a bird.", api_name="/ask")[0] == "This is the answer."


def test_an_idle_page_that_wakes_in_booth_mode_is_erased_but_its_rows_stay_in_the_log(tmp_path):
    with booth(tmp_path, "keep_log = true\nbooth_mode = true") as app:
        page_turn(app.url, "Name a bird.", "me")
        assert "erased" in hello(app, idle_seconds=10_000)
        assert "Name a bird." in logged(app)


def test_the_latest_copy_of_a_conversation_wins_whichever_tab_wakes_first(tmp_path):
    def give_back(changed_at, *texts):
        items = [{"kind": "question", "id": text, "text": text} for text in texts]
        hello(app, saved={"talk": {"changed_at": changed_at, "items": items}})
        return [item.text for item in app.booth.conversations.get("me", "talk").items]

    with booth(tmp_path) as app:
        assert give_back(10, "one") == ["one"]
        assert give_back(20, "one", "two") == give_back(10, "one") == ["one", "two"]
        assert give_back(30) == give_back(20, "one", "two") == []  # after Start over
        page_turn(app.url, "Name a bird.", "me")
        assert give_back(1e12, "one") == ["Name a bird.", "This is the answer."]


def test_with_the_disk_full_nothing_is_called_erased_and_the_owner_sees_that_rows_are_lost(tmp_path, monkeypatch):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with booth(tmp_path, "keep_log = true") as app:
        page_turn(app.url, "Name a bird.", "me")
        wait_until(lambda: "Name a bird." in logged(app))
        with monkeypatch.context() as disk:
            disk.setattr(question_log.sqlite3, "connect", refuse)
            page_turn(app.url, "Name a fish.", "me")
            assert "disk is full" in page_event(app.url, "erase", headers=ME)["error"]
        assert not app.booth.presence.is_erased("me")
        state = page_event(f"{app.url}/console", "changes", None, headers=OPERATOR)["data"][1]
        assert "The log is missing 1 turn" in state
        erase(app.url, "me")
        assert "Name a bird." not in logged(app)
