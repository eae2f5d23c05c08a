"""The page says what is so, and a control does what it says."""

import io
import re

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from harness.samples import example, speech, wav_bytes
from tests.browser.conftest import stand_ins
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
from tests.fakes import app_with, tone

pytestmark = pytest.mark.page


def test_compare_takes_a_picture_keeps_its_labels_and_starts_over(app, visit):
    app.ears.script = lambda _: [2, "A slow transcript."]
    upload_picture(tab := open_tab(visit(app.url), "Compare"), example("house.png"))
    type_and_send(tab, "What is it?")
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
    expect(finished_reply(tab, 1)).to_contain_text("cannot see pictures")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    choose(tab, "First model", "fake-text")
    expect(tab.locator(".reply h3")).to_have_text(["fake-vision", "fake-text"])
    upload_sound(tab, example("sky.flac"))
    expect(tab.locator(".words")).to_have_text(["I only read."] * 2)
    expect(tab.locator(".timings")).to_have_count(2)
    expect(tab.locator(".timings").first).not_to_contain_text(re.compile("First word in [2-9]"))  # from the transcript
    assert len(app.ears.requests) == 1
    press(tab, "Start over")
    expect(tab.locator(".question, .reply")).to_have_count(0)


def test_a_question_before_the_open_camera_is_about_what_it_sees_and_cancel_keeps_the_picture(app, visit):
    def picture_asked_about(question):
        type_and_send(tab, question)
        expect(tab.locator(".question").last).to_have_text(question)
        expect(tab.locator(".reply").last).to_contain_text("First sound")
        return re.findall("data:image[^']+", str(app.chat.requests[-1]["messages"]))

    upload_picture(tab := open_tab(page := visit(app.url), "Pictures"), example("house.png"))
    house = picture_asked_about("One?")
    press(tab, "Use the camera")
    press(tab, "Cancel")
    page.wait_for_function("!streams[0].active")
    assert picture_asked_about("Two?") == house
    press(tab, "Use the camera")
    expect(tab.get_by_label("Camera")).to_be_visible()
    (seen,) = picture_asked_about("Three?")
    assert seen not in house


def test_the_engine_room_is_not_green_without_a_server(app, visit, cable):
    light = open_tab(page := visit(cable.url), "Engine room").locator(".lane-label i").first
    expect(light).to_have_css("background-color", "rgb(11, 122, 75)")
    cable.stall()
    expect(light).to_have_css("background-color", "rgb(180, 35, 52)", timeout=10_000)
    expect(page.locator(".pill")).to_have_text("Reconnecting", use_inner_text=True)
    cable.mend()
    expect(light).to_have_css("background-color", "rgb(11, 122, 75)")
    app.chat.script = lambda _: [3600]
    type_and_send(open_tab(visit(app.url), "Talk"), "Go.")
    expect(page.locator(".figure").first).to_have_text("1 being answered")  # and it follows the server again


def test_a_page_whose_script_fails_to_load_says_so(app, visit):
    page = visit("about:blank", errors_expected=True)
    page.route("**/page/player.js", lambda route: route.abort(), times=1)
    page.goto(app.url)
    page.get_by_role("link", name="load it again").click()
    type_and_send(tab := open_tab(page, "Talk"), "Hi")
    finished_reply(tab, 0)


def test_a_double_click_sends_once(app, visit):
    tab = open_tab(visit(app.url), "Talk")
    tab.locator(".example").first.dblclick()
    finished_reply(tab, 0)
    draft(tab).fill("A second question.")
    tab.get_by_role("button", name="Send", exact=True).dblclick(delay=30)
    finished_reply(tab, 1)
    draft(tab).fill("A third question.")
    for _ in range(2):
        draft(tab).press("Enter")
    finished_reply(tab, 2)
    tab.page.wait_for_timeout(1000)
    assert (tab.locator(".question").count(), len(app.chat.requests)) == (3, 3)


def test_a_recording_that_is_too_long_does_not_block_the_next_question(app, visit):
    upload_sound(tab := open_tab(visit(app.url), "Talk"), as_file("long.wav", wav_bytes(np.tile(speech(), 20))))
    expect(notice(tab)).to_contain_text("20")
    type_and_send(tab, "Hello?")
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


@pytest.mark.parametrize("label", ["Talk", "Voices"])
def test_a_replay_can_be_stopped_and_that_is_no_interruption(app, visit, label):
    app.voice.script = lambda _: [tone(2)]
    tab = open_tab(page := visit(app.url), label)
    type_and_send(tab, "Go.") if label == "Talk" else press(tab, "Say it")
    finished_reply(tab, 0)
    heard_to_the_end(page)
    for stop in ("Stop the replay", "Stop"):
        press(tab, "Replay")
        press(tab, stop)
        expect(tab.locator(".playing")).to_have_count(0, timeout=1000)
    page.wait_for_timeout(500)
    expect(tab.locator(".note")).to_have_count(0)


def test_a_showcase_is_named_in_previews_and_at_the_login_and_fits_any_screen(tmp_path, visit):
    Image.new("RGB", (1600, 120), "teal").save(tmp_path / "wide.png")
    keys = 'title = "Acme Robotics"\nlogo = "wide.png"\naccent = "#101020"\nexamples = []'
    (showcase := tmp_path / "show.toml").write_text(keys)
    with app_with(tmp_path / "data", stand_ins(), page=True, showcase=showcase, api_key="key") as app:
        refused = httpx.get(app.url, headers={"Accept": "text/html"}, auth=("", "wrong"))
        assert (refused.status_code, refused.headers["content-type"].split(";")[0]) == (401, "text/html")
        login, phone = {"username": "", "password": "key"}, {"width": 360, "height": 640}
        page = visit(app.url, http_credentials=login, color_scheme="dark", viewport=phone)
        previews = re.findall(r'<meta[^>]*"(?:og|twitter):[^>]*>', httpx.get(app.url, auth=("", "key")).text)
        assert "Acme Robotics" in str(previews)
        assert "gradio" not in str(previews).lower()
        expect(open_tab(page, "Talk")).not_to_contain_text("try one of these")
        title = page.get_by_role("heading", level=1)
        assert title.bounding_box()["height"] < 50  # two lines at most, so no word is broken
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.set_viewport_size({"width": 1920, "height": 1080})
        room = open_tab(page, "Engine room")
        assert room.locator(".lane small").first.evaluate("(each) => parseFloat(getComputedStyle(each).fontSize)") > 16
        room.locator(".steps").first.evaluate("(chart) => (chart.style.background = 'var(--accent-ink)')")
        bar = Image.open(io.BytesIO(room.locator(".steps").first.screenshot())).convert("L")
        assert np.median(bar) > 120  # on a card of 25
