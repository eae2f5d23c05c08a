"""Who gets in, and what one visitor or another site can reach."""

import httpx
import openai
import pytest

from backend.voices.catalogue import bundled_voices
from harness.asking import answer, enrol, user
from harness.page_client import page_turn
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder

PATHS = [
    "/",
    "/config",
    "/metrics",
    "/v1/models",
    "/page/main.js",
    "/page/examples/0/audio",
    "/page/logo",
    "/theme.css",
]
PATHS += ["/gradio_api/queue/data?session_hash=a", "/gradio_api/info", "/health/../v1/models", "/nothing"]
QUESTION = {"messages": [user("Hi")]}


@pytest.mark.parametrize(
    ("lock", "login", "token"),
    [({"auth": "zoë:pass:word"}, ("zoë", "pass:word"), None), ({"api_key": "key"}, ("", "key"), "key")],
)
def test_a_lock_covers_everything_but_health(tmp_path, lock, login, token):
    chat = fake_responder()
    with app_with(tmp_path, {"chat": chat}, page=True, **lock) as app, httpx.Client(base_url=app.url) as http:
        for wrong in ({}, {"Authorization": "Bearer nope"}, {"Authorization": "Basic !"}, {"X-Visitor": "key"}):
            assert {http.get(path, headers=wrong).status_code for path in PATHS} == {401}
            for path in ("/v1/chat/completions", "/gradio_api/queue/join", "/gradio_api/component_server"):
                assert http.post(path, json=QUESTION, headers=wrong).status_code == 401
        assert http.get("/", auth=("other", "pass:word")).status_code == 401
        assert not chat.requests
        assert http.get("/health/live").json() == {"status": "live"}
        assert http.get("/health").json()["engines"] == {"chat": {"role": "respond", "state": "ready"}}
        assert {http.get(path, auth=login).status_code for path in PATHS[:8]} == {200}
        assert not token or answer(app.client(token), "Hi") == "This is the answer."
        # As on a private Space, whose own token is in Authorization.
        beside_the_hubs = {"Authorization": "Bearer hf_theirs", "X-API-Key": token or "nope"}
        assert http.get("/v1/models", headers=beside_the_hubs).status_code == (200 if token else 401)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    engines = {"ears": fake_listener("Words."), "chat": fake_responder(), "clone": fake_cloner()}
    with app_with(tmp_path_factory.mktemp("access"), engines, page=True, hosts="booth.example") as app:
        yield app


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "booth.example", "Origin": "https://booth.example"}, 200),
        ({"Host": "[::1]:7860"}, 200),
    ],
)
def test_only_the_booths_own_page_can_drive_it(app, headers, status):
    assert httpx.post(f"{app.url}/v1/chat/completions", json=QUESTION, headers=headers).status_code == status


def test_no_route_gives_a_visitor_anothers_files(app):
    voice = enrol(app, "owner", bundled_voices()["ada"].reference.wav).json()["id"]
    (file,) = app.data_dir.glob("voices/*/*.json")
    for path in (
        f"/gradio_api/file={file}",
        f"/gradio_api/file/{file}",
        f"/page/{'%2e%2e/' * 8}{file}",
        f"/static/{file}",
    ):
        assert httpx.get(app.url + path).status_code in (403, 404)

    (upload,) = httpx.post(f"{app.url}/gradio_api/upload", files={"files": b"x"}, headers={"X-Visitor": "owner"}).json()
    for path in (f"/page/voices/{voice}", f"/gradio_api/file={upload}"):
        for visitor, status in (("owner", 200), ("stranger", 404)):
            assert httpx.get(app.url + path, headers={"X-Visitor": visitor}).status_code == status


def test_a_public_booth_limits_each_visitor_and_has_no_crowd_button(tmp_path):
    with app_with(tmp_path, {"chat": fake_responder()}, page=True, share=True, public_turns_a_minute=2) as app:
        answer(app.client("busy"), "One")
        assert page_turn(app.url, "Two", visitor="busy").outcome == "done"
        with pytest.raises(openai.RateLimitError, match="Wait") as refusal:
            answer(app.client("busy"), "Three")
        assert int(refusal.value.response.headers["Retry-After"]) > 0
        assert "2 turns in a minute" in page_turn(app.url, "Four", visitor="busy").refusal
        assert answer(app.client("calm"), "One")
        assert "Simulate a crowd" not in httpx.get(f"{app.url}/config").text


def test_a_space_that_lists_sites_can_still_be_shown_by_the_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "acme/booth")
    with app_with(tmp_path, {"chat": fake_responder()}) as app:
        assert "content-security-policy" not in httpx.get(f"{app.url}/v1/models").headers
        app.run(app.booth.editor.set_keys({"frame_ancestors": ["https://acme.example"]}))
        policy = httpx.get(f"{app.url}/v1/models").headers["content-security-policy"]
    assert policy == "frame-ancestors 'self' https://acme.example https://huggingface.co"
