"""Erasing, booth mode, and devices that must not stay open."""

import httpx
import pytest
from playwright.sync_api import expect

from harness.samples import example, speech
from harness.servers import wait_until
from tests.browser.conftest import ADA, stand_ins
from tests.browser.steps import (
    clone_voice,
    draft,
    finished_reply,
    hands_free,
    heard_to_the_end,
    notice,
    open_tab,
    press,
    type_and_send,
    upload_picture,
)
from tests.fakes import app_with

pytestmark = pytest.mark.page


@pytest.fixture(scope="module")
def booth(tmp_path_factory):
    (showcase := tmp_path_factory.mktemp("booth") / "show.toml").write_text("booth_mode = true\nidle_seconds = 7")
    with app_with(showcase.parent / "data", stand_ins(), page=True, showcase=showcase) as app:
        yield app


def token_of(page):
    return page.evaluate("localStorage['omnibooth.visitor']")


def test_erasing_asks_first_and_empties_every_page_of_that_browser(app, visit):
    type_and_send(open_tab(page := visit(app.url), "Talk"), "I am Zanzibar.")
    (second := page.context.new_page()).goto(app.url)
    expect(second.locator(".question")).to_have_text("I am Zanzibar.")
    draft(open_tab(second, "Talk")).fill("Zanzibar again.")
    clone_voice(tab := open_tab(page, "Voices"), ADA.wav)
    visitor, stored = token_of(page), set(app.data_dir.glob("voices/*"))
    press(tab, "Erase my data")
    press(tab, "Cancel")
    assert app.booth.conversations.get(visitor, "talk").items
    press(tab, "Erase my data")
    with page.expect_event("load"), second.expect_event("load"):
        press(tab, "Erase")
    for each in (page, second):
        expect(draft(open_tab(each, "Talk"))).to_have_value("")
        assert "Zanzibar" not in each.content() + each.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert token_of(page) == token_of(second) != visitor
    assert not app.booth.conversations.get(visitor, "talk").items
    assert len(set(app.data_dir.glob("voices/*"))) == len(stored) - 1


def test_an_erase_that_fails_is_not_shown_as_done_and_can_be_tried_again(app, visit, monkeypatch):
    def refuse(*_):
        raise PermissionError

    tab = open_tab(page := visit(app.url), "Voices")
    visitor = token_of(page)
    with monkeypatch.context() as disk:
        disk.setattr("backend.voices.store.VoiceStore.erase", refuse)
        press(tab, "Erase my data")
        press(tab, "Erase")
        expect(notice(tab)).to_be_visible()
    assert not app.booth.presence.is_erased(visitor)
    press(tab, "Erase my data")
    with page.expect_event("load"):
        press(tab, "Erase")
    assert app.booth.presence.is_erased(visitor)


def test_next_visitor_gets_no_photo_that_was_still_opening_and_no_false_error(booth, visit):
    clone_voice(open_tab(page := visit(booth.url), "Voices"), ADA.wav)
    tab, held, visitor = open_tab(page, "Pictures"), [], token_of(page)
    page.route("**/page/media/*", lambda route: held.append(route.request), times=1)
    upload_picture(tab, example("house.png"))
    expect(tab.locator(".opening")).to_be_attached()
    with page.expect_event("load"):
        press(page, "Next visitor")
    late = httpx.put(held[0].url, content=example("house.png").read_bytes(), headers={"X-Visitor": visitor})
    assert late.is_client_error
    expect(open_tab(page, "Pictures").locator(".picture-frame img")).to_have_count(0)
    type_and_send(tab := open_tab(page, "Talk"), "Hello?")
    assert heard_to_the_end(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_booth_mode_counts_the_time_that_the_page_is_closed(booth, visit):
    clone_voice(open_tab(page := visit(booth.url), "Voices"), ADA.wav)
    assert list(booth.data_dir.glob("voices/*"))
    page.close()
    wait_until(lambda: not list(booth.data_dir.glob("voices/*")))


def test_booth_mode_counts_an_open_microphone_on_silence_and_leaves_a_projector_alone(booth, visit):
    projector = visit(booth.url)
    with projector.expect_event("load", timeout=120_000):  # which runs through all of this block
        room = open_tab(projector, "Engine room")
        type_and_send(tab := open_tab(page := visit(booth.url), "Talk"), "I am Zanzibar.")
        finished_reply(tab, 0)
        with page.expect_event("load"):
            hands_free(tab)
    expect(open_tab(page, "Talk").locator(".question")).to_have_count(0)
    expect(tab.get_by_label("Hands-free")).not_to_be_checked()
    expect(room.locator(".lane").first).to_be_visible()


@pytest.mark.parametrize(
    ("label", "button"), [("Talk", "Record"), ("Voices", "Record"), ("Pictures", "Use the camera")]
)
def test_a_switch_of_tab_closes_the_device_and_keeps_the_recording(app, visit, label, button):
    press(tab := open_tab(page := visit(app.url, says=speech("bridge.flac")), label), button)
    page.wait_for_function("streams[0]?.active")
    page.wait_for_timeout(2000)
    open_tab(page, "Compare")
    page.wait_for_function("!streams[0].active")
    open_tab(page, label)
    expect(tab.locator(".recorder .chip:visible")).to_have_count(int(button == "Record"))
    assert not app.chat.requests
