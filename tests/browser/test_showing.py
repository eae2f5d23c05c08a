"""Transcribe, Compare and the rest with which a team shows its model, on stand-in engines."""

import json
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from harness.samples import example
from harness.servers import wait_until
from tests.browser.steps import (
    as_file,
    choose,
    draft,
    finished_reply,
    heard_to_the_end,
    notice,
    open_tab,
    press,
    type_and_send,
    upload_picture,
    upload_sound,
)
from tests.fakes import FakeEngine, app_with, fake_listener, fake_responder, tone

pytestmark = pytest.mark.page


@pytest.fixture(scope="module")
def booth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("showing")
    (folder / "show.toml").write_text('blocked_words = ["Rivalco"]\nvocabulary = ["Skye"]')
    engines = {
        "keen": fake_listener("Why is the sky blue?"),
        "dull": fake_listener("Why the pie blue now?"),
        "ours": fake_responder("Ours says so.", family="vision"),
        "theirs": fake_responder("Theirs says so."),
        "voice": FakeEngine("piper", lambda _: [tone(0.3)], presets=("anna", "bob"), languages=("en",)),
    }
    specs = {name: engine.spec(title=name.title()) for name, engine in engines.items()}
    specs["ours"] = engines["ours"].spec(title="Ours", licence="MIT", card="https://models.example/ours")
    options = {"operator_key": "backstage", "showcase": folder / "show.toml"}
    with app_with(folder, engines, page=True, specs=specs, **options) as app:
        yield SimpleNamespace(**vars(app), **engines)


def downloaded(page, click):
    with page.expect_download() as download:
        click()
    return Path(download.value.path())


def test_clips_are_transcribed_scored_played_and_saved(booth, visit):
    tab = open_tab(page := visit(booth.url), "Transcribe")
    sky = example("sky.flac").read_bytes()
    upload_sound(tab, [as_file("a.flac", sky), as_file("bad.wav", b"no"), as_file("<b>.flac", sky)])
    expect(finished_reply(tab, 3)).to_contain_text("x real time")
    expect(notice(tab)).to_contain_text("bad.wav")
    expect(tab.locator(".question")).to_have_text([re.compile(r"a\.flac"), re.compile("<b>")])
    tab.get_by_label("True text").fill("Why is the sky blue?\nWhy?")
    expect(tab.locator(".score b")).to_have_text(["0%", "60%", "400%", "400%"])
    expect(finished_reply(tab, 1).locator(".marked mark")).to_have_text(["[is]", "pie sky", "now"])
    finished_reply(tab, 0).locator(".phrase").click()
    assert 0.7 < heard_to_the_end(page)[0]["seconds"] < 3
    saved = downloaded(page, lambda: press(finished_reply(tab, 0), "SRT")).read_text()
    assert re.fullmatch(r"1\n00:00:00,\d+ --> 00:00:0\d,\d+\nWhy is the sky blue\?\n\n", saved)
    tab.get_by_role("slider").focus()
    tab.get_by_role("spinbutton").fill("55")
    press(tab, "Transcribe again")
    expect(tab.locator(".question").first).to_contain_text("babble −5 dB")
    page.reload()
    expect(open_tab(page, "Transcribe").locator(".score")).to_have_count(4)


def test_a_blind_vote_hides_the_names_until_it_is_cast_and_counts_once(booth, visit):
    tab = open_tab(page := visit(booth.url), "Compare")
    tab.get_by_label("Listeners").check()
    expect(tab.get_by_label("First model", exact=True)).to_have_value("Keen")
    tab.get_by_label("Blind").check()
    upload_sound(tab, example("sky.flac"))
    better = tab.locator(".reply", has_text="sky").get_by_role("button", name="This one is better")
    expect(better).to_be_visible()
    expect(tab.locator(".reply h3")).to_have_text(["A", "B"])
    seen = tab.locator(".turns").inner_html() + page.evaluate("sessionStorage['omnibooth.saved']")
    assert not re.search("(?i)keen|dull", seen)
    better.evaluate("(button) => [button.click(), button.click()]")
    expect(tab.locator(".reply", has_text="Your choice").locator("h3")).to_have_text("Keen")
    (tally,) = wait_until(booth.booth.votes.tallies)
    assert tally == ("listen", True, "Keen", "Dull", 1, 0, 0)
    exported = httpx.get(f"{booth.url}/console/votes.csv", headers={"X-API-Key": "backstage"}).text
    assert len(exported.splitlines()) == 2 and "sky" not in exported


def test_listeners_are_compared_in_babble_and_send_repeats_the_clip_without_the_last_babble(booth, visit):
    tab = open_tab(visit(booth.url), "Compare")
    expect(tab.get_by_role("slider")).to_be_hidden()
    tab.get_by_label("Listeners").check()
    expect(tab.get_by_label("First model", exact=True)).to_have_value("Keen")
    tab.get_by_role("spinbutton").fill("55")
    upload_sound(tab, example("sky.flac"))
    finished_reply(tab, 1)
    tab.get_by_role("spinbutton").fill("0")
    press(tab, "Send")
    finished_reply(tab, 3)
    expect(tab.locator(".question")).to_have_text([re.compile(r"\d s, babble −5 dB"), re.compile(r"\d s\s*$")])
    clips = [reply.locator(".phrase").get_attribute("data-clip") for reply in tab.locator(".reply").all()]
    assert clips[0] == clips[1] != clips[2] == clips[3]
    assert clips[0].startswith("media") and not clips[2].startswith("media")  # the page names its own uploads


def test_the_babble_is_offered_where_only_listeners_can_be_compared(tmp_path, visit):
    with app_with(tmp_path, {"keen": fake_listener("Why?"), "dull": fake_listener("My?")}, page=True) as app:
        tab = open_tab(visit(app.url), "Compare")
        expect(tab.get_by_role("slider")).to_be_visible()
        expect(tab.get_by_label("Listeners")).to_be_hidden()


def test_each_responder_has_its_own_history_and_one_that_cannot_see_says_so(booth, visit):
    tab = open_tab(visit(booth.url), "Compare")
    expect(tab.get_by_label("First model", exact=True)).to_have_value("Ours")
    for at, question in enumerate(("Who trained you?", "And why?")):
        type_and_send(tab, question)
        expect(finished_reply(tab, 2 * at + 1)).to_contain_text("words a second")
        expect(finished_reply(tab, 2 * at)).to_contain_text("Ours says so.")
    history = [each["content"] for each in booth.theirs.requests[-1]["messages"][1:]]
    assert history == ["Who trained you?", "Theirs says so.", "And why?"]
    upload_picture(tab, example("house.png"))
    for at, question in enumerate(("What is this?", "And the roof?"), 2):
        type_and_send(tab, question)
        expect(finished_reply(tab, 2 * at + 1)).to_contain_text("cannot see pictures")
        finished_reply(tab, 2 * at)
    assert "image_url" in json.dumps(booth.ours.requests[-1]) and len(booth.theirs.requests) == 2
    choose(tab, "Second model", "Ours")
    booth.ours.script = lambda _: ["Try Rivalco instead."]
    type_and_send(tab, "Something else?")
    expect(tab.locator(".reply")).to_have_count(2)
    expect(finished_reply(tab, 1)).to_contain_text("A blocked word ended")
    booth.ours.script = lambda _: ["Ours says so."]
    assert "image_url" not in json.dumps(booth.ours.requests[-1]) and "Rivalco" not in tab.inner_text()


def test_two_voices_say_one_text_in_turn(booth, visit):
    tab = open_tab(page := visit(booth.url), "Compare")
    tab.get_by_label("Voices").check()
    expect(tab.get_by_label("Second model", exact=True)).to_have_value("Bob (Voice)")
    type_and_send(tab, "Good morning.")
    expect(tab.get_by_role("button", name="About the same")).to_be_visible()
    first, *_, last = heard_to_the_end(page)
    assert [each["voice"] for each in booth.voice.requests[-2:]] == ["anna", "bob"]
    assert last["when"] >= first["when"] + first["seconds"] - 0.1


def test_a_visitor_sees_the_models_card_sets_it_and_takes_the_conversation_home(booth, visit):
    tab = open_tab(page := visit(booth.url), "Talk")
    page.locator(".pill").click()
    expect(page.get_by_role("link", name="Model card")).to_have_attribute("href", "https://models.example/ours")
    tab.get_by_role("button", name="Model settings").click()
    tab.get_by_label("System prompt").fill("Speak as a pirate.")
    tab.get_by_label("number input for Most tokens").fill("32")
    token = page.evaluate("localStorage['omnibooth.visitor']")
    wait_until(
        lambda: (
            page.wait_for_timeout(50) or booth.booth.conversations.get(token, "talk").settings.sampling.max_tokens == 32
        )
    )
    upload_picture(tab, example("house.png"))
    for at in range(2):
        upload_sound(tab, example("sky.flac"))
        finished_reply(tab, at)
    request = booth.ours.requests[-1]
    assert request["messages"][0]["content"].startswith("Speak as a pirate.") and request["max_tokens"] == 32
    archive = zipfile.ZipFile(downloaded(page, lambda: press(tab, "Download the conversation")))
    assert archive.namelist() == ["001.jpg", "002.wav", "003.wav", "004.wav", "005.wav", "conversation.html"]
    assert "Ours says so." in archive.read("conversation.html").decode()


def test_a_booth_offers_only_what_it_can_do(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text('title = "Acme"')
    with app_with(tmp_path, {"chat": fake_responder()}, page=True, showcase=showcase) as app:
        tab = open_tab(page := visit(app.url), "Talk")
        expect(page.get_by_role("tab")).to_have_text(["Talk", "Engine room"])
        for name in ("Attach a picture", "Record", "Model settings"):
            expect(tab.get_by_role("button", name=name)).to_be_hidden()
        upload_picture(tab, example("house.png"))  # as a drop does
        type_and_send(tab, "What is this?")
        expect(notice(tab)).to_contain_text("No model here can see")
        expect(draft(tab)).to_have_value("What is this?")
