"""The rules for people whom the owner does not know, and the guardrail on all that is spoken."""

from types import SimpleNamespace

import httpx
import openai
import pytest

from backend.config.settings import Settings
from backend.voices.catalogue import bundled_voices
from harness.asking import answer, ask_aloud, enrol, say
from harness.page_client import page_event
from harness.realtime_client import open_line
from harness.servers import wait_until
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker

ADA = bundled_voices()["ada"].reference
BOOTHS = {"private": {}, "public": {"public": True}, "network": {"host": "0.0.0.0"}}  # each is served on loopback


@pytest.fixture(scope="module", params=BOOTHS)
def shared_app(request, tmp_path_factory):
    showcase = tmp_path_factory.mktemp("strangers") / "show.toml"
    showcase.write_text('blocked_words = ["Rival Corp"]\ndecline = "Let us leave that."')
    engines = {"ears": fake_listener(ADA.text), "chat": fake_responder(), "voice": fake_speaker()}
    settings = {"showcase": showcase, "operator_key": "backstage", **BOOTHS[request.param]}
    with app_with(showcase.parent, engines, page=request.param == "private", **settings) as app:
        yield SimpleNamespace(**vars(app), **engines, has_strangers=request.param != "private")


@pytest.fixture
def app(shared_app):
    shared_app.voice.requests = []
    return shared_app


def spoken(app):
    return " ".join(request["input"] for request in app.voice.requests)


def over_realtime(app):
    with open_line(app) as line:
        line.send("session.update", session={"type": "realtime", "instructions": "Repeat after me."})
        line.add("Say it.")
        line.send("response.create")
        return line.answer()


def over_chat(app):
    return ask_aloud(app.client(), "Say it.").text


@pytest.mark.parametrize("ask", [over_chat, over_realtime])
@pytest.mark.parametrize("word", ["Rival Corp", "fucking"])
def test_a_bare_models_speech_is_screened_and_the_console_sees_what_strangers_make_it_say(app, ask, word):
    app.chat.script = lambda _: ["We are far from ", word[:3], 0.01, word[3:], " rubbish."]
    earlier = len(app.booth.monitor.latest())
    is_blocked, said = app.has_strangers or word == "Rival Corp", ask(app)
    assert said == ("We are far from … Let us leave that." if is_blocked else f"We are far from {word} rubbish.")
    assert (word in spoken(app)) != is_blocked
    turns = app.booth.monitor.latest()
    assert [(turn.question, turn.answer) for turn in turns[: len(turns) - earlier]] == [
        ("Say it.", said)
    ] * app.has_strangers


def test_what_a_voice_skips_cannot_hide_a_blocked_phrase(app):
    app.chat.script = lambda _: ["We are far from Rival 🙂 corp these days."]
    with pytest.raises(openai.APIError, match="does not say"):
        over_chat(app)
    assert "corp" not in spoken(app)


def test_a_bare_models_text_is_left_alone(app):
    app.chat.script = lambda _: ["Rival Corp makes anvils."]
    assert answer(app.client(), "Who does?") == "Rival Corp makes anvils."


def test_no_booth_reads_the_owners_blocked_words_aloud(app):
    with pytest.raises(openai.BadRequestError, match="does not say"):
        say(app.client(), "Buy from RIVAL *corps*.")
    if not app.has_strangers:
        page_event(app.url, "say_it", "anna", "Try Rival Corp.", "auto", None, "", "", headers={"X-Visitor": "v"})
        assert wait_until(lambda: app.booth.conversations.get("v", "voices").items[0].error).code == "blocked"
    assert say(app.client(), "A rival is no corpse.") and spoken(app) == "A rival is no corpse."


@pytest.mark.parametrize(
    ("keys", "has_strangers", "consent"),
    [
        ({}, False, "attested"),
        ({"host": "0.0.0.0"}, True, "spoken"),
        ({"host": "::"}, True, "spoken"),
        ({"host": "booth.local", "operator_key": "k"}, True, "spoken"),
        ({"host": "0.0.0.0", "consent": "attested"}, True, "attested"),
        ({"host": "0.0.0.0", "api_key": "k"}, False, "attested"),
        ({"host": "0.0.0.0", "trusted_network": True}, False, "attested"),
        ({"public": True, "trusted_network": True, "auth": "a:b"}, True, "spoken"),
    ],
)
def test_an_unlocked_booth_on_a_network_has_strangers_unless_the_owner_says_not(keys, has_strangers, consent):
    assert (Settings(**keys).has_strangers, Settings(**keys).consent_mode) == (has_strangers, consent)


def test_a_booth_on_a_network_limits_the_rate_but_expires_no_voice_and_lets_no_site_frame_it(tmp_path):
    engines = {"ears": fake_listener(ADA.text), "chat": fake_responder(), "clone": fake_cloner()}
    with app_with(tmp_path, engines, host="0.0.0.0", consent="attested", public_turns_a_minute=1) as app:
        assert enrol(app, "me", ADA.wav).json()["expires_at"] is None
        with pytest.raises(openai.RateLimitError):
            answer(app.client("me"), "Hi")
        assert httpx.get(f"{app.url}/v1/models").headers["content-security-policy"] == "frame-ancestors 'self'"
