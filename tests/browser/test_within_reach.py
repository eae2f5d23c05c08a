"""Everything can be read, reached and stopped: by keyboard alone, and on a phone."""

import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ADA, stand_ins
from tests.browser.steps import (
    as_file,
    draft,
    finished_reply,
    notice,
    open_tab,
    press,
    type_and_send,
    upload_sound,
)
from tests.fakes import app_with, fake_responder, tone

pytestmark = pytest.mark.page

CONTROLS = "#booth :is(button, input, textarea, summary)"
FOCUS_IS_SHOWN = "document.activeElement !== document.body && document.activeElement.getClientRects().length > 0"


def tab_to(page, control):
    for _ in range(60):
        if control.evaluate("(each) => each === document.activeElement"):
            return
        page.keyboard.press("Tab")
        expect(page.get_by_role("option")).to_have_count(0)
    raise AssertionError(f"Tab never reaches {control}")


@pytest.mark.parametrize("answer", ["1991.", "42)", "1991. That was the year."])
def test_a_number_is_not_taken_for_a_list(app, visit, answer):
    app.chat.script = lambda _: [answer]
    type_and_send(tab := open_tab(visit(app.url), "Talk"), "When?")
    expect(finished_reply(tab, 0).locator(".words")).to_have_text(answer)


def test_compare_starts_with_a_model_that_sees_and_shows_the_models_own_words(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text("keep_log = true")
    cut_short = {"choices": [{"delta": {}, "finish_reason": "length"}]}
    engines = {
        "a": fake_responder("It goes on", cut_short),
        "b": fake_responder(),
        "c": fake_responder(family="vision"),
    }
    with app_with(tmp_path / "data", engines, page=True, showcase=showcase) as app:
        tab = open_tab(visit(app.url), "Compare")
        expect(tab.get_by_label("Second model", exact=True)).to_have_value("fake-vision")
        type_and_send(tab, "Are you a robot?")
        expect(tab.locator(".words").first).to_contain_text("It goes on")
        expect(finished_reply(tab, 0)).not_to_contain_text("go on")
        finished_reply(tab, 1)
        app.run(app.booth.log.as_csv())  # which waits for the rows
        with closing(sqlite3.connect(app.booth.loader.store.home / "log.sqlite3")) as log:
            assert log.execute("SELECT count(*) FROM turns WHERE question LIKE '%robot%'").fetchone() == (2,)


def test_every_tab_works_by_keyboard_alone(app, visit):
    keys = (page := visit(app.url)).keyboard
    for label in ("Talk", "Pictures", "Compare", "Voices", "Engine room"):
        expect(page.locator(".pill")).to_have_attribute("data-state", "ready")
        tab_to(page, page.get_by_role("tab", name=label))
        keys.press("Enter")
        expect(tab := page.locator(f"#{label.lower().replace(' ', '_')}")).to_be_visible()
        actions = {"Voices": "Say it", "Engine room": "Simulate a crowd of 8"}
        tab_to(
            page, tab.get_by_role("button", name=actions[label]) if label in actions else tab.locator(".example").first
        )
        keys.press("Enter")
        expect(tab.get_by_text("8 answers began") if label == "Engine room" else finished_reply(tab, 0)).to_be_visible()
        page.wait_for_function(FOCUS_IS_SHOWN)


def test_a_picker_and_the_camera_keep_the_focus_and_escape_closes_the_panel_first(app, visit):
    tab, keys = open_tab(page := visit(app.url), "Pictures"), page.keyboard
    tab_to(page, language := tab.get_by_label("Language", exact=True))
    keys.press("Enter")
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(language).to_be_focused()
    expect(page.get_by_role("option")).to_have_count(0)
    tab_to(page, tab.get_by_role("button", name="Use the camera"))
    keys.press("Enter")
    expect(tab.get_by_label("Camera")).to_be_visible()
    page.wait_for_function(FOCUS_IS_SHOWN)

    app.chat.script = lambda _: ["So far ", 3600]
    type_and_send(tab := open_tab(page, "Talk"), "Go.")
    expect(tab.locator(".words")).to_have_text("So far")
    page.locator(".pill").click()
    keys.press("Escape")
    expect(page.get_by_role("list", name="Models")).to_be_hidden()
    page.wait_for_timeout(500)
    assert app.chat.active == 1
    keys.press("Escape")
    finished_reply(tab, 0)


def test_a_reply_can_be_stopped_from_any_tab(app, visit):
    app.chat.script, app.voice.script = lambda _: ["This is one sentence of several. "] * 6, lambda _: [tone(5)]
    type_and_send(tab := open_tab(page := visit(app.url), "Talk"), "Go.")
    expect(tab.locator(".playing")).to_have_count(1)
    open_tab(page, "Engine room")
    press(page, "Stop speaking")
    page.wait_for_function("played.every((piece) => piece.ended)", timeout=5000)
    expect(page.get_by_role("button", name="Stop speaking")).to_be_hidden()


def test_on_a_phone_everything_is_in_view_and_large_enough_and_next_visitor_asks_first(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text("booth_mode = true\nidle_seconds = 600")
    (engines := stand_ins())["ears"].script = lambda _: [3, ADA.text]
    with app_with(tmp_path / "data", engines, page=True, showcase=showcase) as app:
        page = visit(app.url, viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
        press(tab := open_tab(page, "Talk"), "Send")
        tabs, said = page.get_by_role("tablist").bounding_box(), notice(tab).bounding_box()
        assert said["y"] >= tabs["y"] + tabs["height"] or said["y"] + said["height"] <= tabs["y"]
        type_and_send(tab, "I am Zanzibar.")
        finished_reply(tab, 0)
        press(page, "Next visitor")
        press(page, "Cancel")
        expect(tab.locator(".question")).to_have_count(1)

        # Found and measured in one step, as Stop hides itself when the reply has played.
        too_small = """(all) => all.filter((each) => each.checkVisibility({ visibilityProperty: true }))
          .filter((each) => each.offsetWidth && each.offsetHeight)
          .map((each) => each.closest("label") ?? each.closest(".picker") ?? each)
          .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 40 && !each.closest("[aria-hidden=true]"))
          .map((each) => [each.offsetWidth, each.offsetHeight, each.outerHTML.slice(0, 150)])"""
        for label in ("Talk", "Pictures", "Transcribe", "Compare", "Engine room", "Voices"):
            tab = open_tab(page, label)
            assert page.locator(CONTROLS).evaluate_all(too_small) == []
        tab.get_by_label("This is my voice").check()
        upload_sound(tab, as_file("me.wav", ADA.wav))
        expect(tab.locator(".reply[aria-busy=true]")).to_be_in_viewport()

        page.set_viewport_size({"width": 844, "height": 390})
        for label in ("Talk", "Pictures", "Compare"):
            tab = open_tab(page, label)
            page.evaluate("scrollTo(0, 0)")
            expect(draft(tab)).to_be_in_viewport(ratio=1)


def test_the_engine_room_says_what_it_shows_and_its_crowd_can_be_stopped(app, visit):
    app.chat.script = lambda _: [3600]
    tab = open_tab(visit(app.url), "Engine room")
    expect(tab).to_contain_text("This is the booth at work")
    expect(tab).not_to_contain_text(re.compile("CustomVoice|VoiceDesign|in flight"))
    press(tab, "Simulate a crowd of 8")
    expect(tab.get_by_role("status")).to_have_text("The crowd is asking…")
    press(tab, "Stop the crowd")
    expect(tab.get_by_role("status")).to_have_text("The crowd was stopped.")
    assert app.booth.scheduler.occupancy() == (0, 0)
