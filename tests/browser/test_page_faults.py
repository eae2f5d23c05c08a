"""The page when things go wrong, on stand-in engines that can be made to."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from harness.samples import example, speech
from harness.servers import wait_until
from tests.browser.conftest import ADA
from tests.browser.steps import (
    as_file,
    choose,
    draft,
    finished_reply,
    heard_to_the_end,
    notice,
    open_tab,
    press,
    record,
    type_and_send,
    upload_picture,
    upload_sound,
)
from tests.fakes import tone

pytestmark = pytest.mark.page


def test_send_during_a_recording_sends_all_of_it(app, visit):
    tab = open_tab(visit(app.url, says=speech()), "Talk")
    press(tab, "Send")
    expect(notice(tab)).to_contain_text("nothing to send")
    press(tab, "Record")
    expect(tab.locator(".recording-clock")).to_have_text("0:02")
    press(tab, "Send")
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
    expect(tab.locator(".question")).to_have_count(1)


@pytest.mark.parametrize(("host", "cure"), [("booth.test", "HTTPS"), ("127.0.0.1", "microphone is blocked")])
def test_a_withheld_microphone_is_explained_and_uploads_work(app, visit, host, cure):
    flags = ["--host-resolver-rules=MAP booth.test 127.0.0.1", "--no-proxy-server"]
    tab = open_tab(visit(app.url.replace("127.0.0.1", host), permitted=False, flags=flags), "Talk")
    press(tab, "Record")
    expect(notice(tab)).to_contain_text(cure)
    upload_sound(tab, example("sky.flac"))
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


def test_a_misheard_recording_is_sent_again_in_a_chosen_language(app, visit):
    tab = open_tab(visit(app.url), "Talk")
    upload_sound(tab, example("sky.flac"))
    finished_reply(tab, 0)
    assert "language" not in app.ears.requests[-1]
    choose(tab, "Language", "English")
    press(tab, "Send this recording again")
    finished_reply(tab, 1)
    assert app.ears.requests[-1]["language"] == "en"


def test_a_reply_of_several_clauses_plays_without_gaps(app, visit):
    app.chat.script = lambda _: [f"This is clause number {number} of the hum. " for number in range(4)]
    app.voice.script = lambda _: [piece for _ in range(8) for piece in (tone(0.25), 0.05)]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Hum.")
    finished_reply(tab, 0)
    pieces = page.evaluate("played")
    assert len(pieces) > len(app.voice.requests) >= 3
    assert sum(piece["seconds"] for piece in pieces) == pytest.approx(2 * len(app.voice.requests))
    assert all(b["when"] == pytest.approx(a["when"] + a["seconds"], abs=1e-6) for a, b in pairwise(pieces))


def test_levels_are_kept_and_a_reply_can_be_replayed(app, visit):
    app.chat.script = lambda _: ["This part is quiet. This part is loud."]
    app.voice.script = lambda body: [tone(0.3, 0.05 if "quiet" in body["input"] else 0.8)]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Go.")
    finished_reply(tab, 0)
    heard_to_the_end(page)
    press(tab, "Replay")
    assert [piece["peak"] for piece in heard_to_the_end(page)] == pytest.approx([0.05, 0.8] * 2, abs=0.002)


def test_the_page_keeps_the_text_when_speech_is_down(app, visit):
    tab = open_tab(visit(app.url), "Talk")
    app.voice.stop()
    try:
        type_and_send(tab, "Hello?")
        expect(finished_reply(tab, 0).get_by_role("alert")).to_contain_text('speech engine "voice"')
        expect(tab.locator(".words")).to_have_text("This is the answer.")
    finally:
        app.voice.start()


def test_a_failed_turn_keeps_what_was_typed_recorded_and_attached(app, visit):
    app.chat.refuse = lambda _: {"code": 400, "message": "Not today."}
    tab = open_tab(visit(app.url, says=speech()), "Talk")
    upload_picture(tab, [as_file("a.png", b"no picture")])
    expect(notice(tab)).to_contain_text("cannot be read as a picture")
    upload_picture(tab, example("house.png"))
    tab.get_by_label("Your question").fill("My careful words")
    record(tab, 2)
    expect(tab.get_by_role("alert")).to_contain_text("could not do this")
    expect(tab.locator(".question")).to_contain_text("My careful words")
    app.chat.refuse = lambda _: None
    press(tab, "Try again")
    expect(tab.locator(".words")).to_have_text("This is the answer.")
    picture, text = app.chat.requests[-1]["messages"][-1]["content"]
    assert (picture["type"], text["text"]) == ("image_url", f"My careful words\n{ADA.text}")


@pytest.mark.parametrize("leave", ["stop", "close"])
def test_stop_and_a_closed_tab_free_the_engine(app, visit, leave):
    app.chat.script = lambda _: ["So far ", 3600]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Go.")
    expect(tab.locator(".words")).to_have_text("So far")
    assert app.chat.active == 1
    page.keyboard.press("Escape") if leave == "stop" else page.close()
    wait_until(lambda: app.chat.active == 0)


def test_a_submit_that_the_server_rejects_gets_a_sentence_and_can_be_sent_again(app, visit):
    tab = open_tab(visit(app.url), "Talk")
    for status, body in ((422, '{"detail": []}'), (503, "<h1>Busy</h1>"), (429, '{"error": {"message": "Full."}}')):
        tab.page.route("**/page/talk/ask", lambda route, _, s=status, b=body: route.fulfill(status=s, body=b))
        type_and_send(tab, "Are you there, booth?")
        expect(notice(tab)).to_be_visible()
        expect(draft(tab)).to_have_value("Are you there, booth?")
        tab.page.unroute_all(behavior="wait")
    type_and_send(tab, "Why is the sky blue?")
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


def test_text_stays_text_and_nothing_is_lost_from_a_quick_reply(app, visit):
    markup = "<img src=x onerror=alert(1)> ![a](/x) ${1} {{2}}"
    app.chat.script = lambda _: [markup, *(piece for n in range(300) for piece in (f" {n}", 0.002))]
    tab = open_tab(visit(app.url), "Talk")
    choose(tab, "Voice", "None (text only)")
    type_and_send(tab, markup)
    expect(finished_reply(tab, 0).locator(".words")).to_have_text(f"{markup} {' '.join(map(str, range(300)))}")
    expect(tab.locator(".question")).to_have_text(markup)
    expect(tab.locator(".turns img")).to_have_count(0)


def test_the_camera_and_a_paste_each_start_a_conversation(app, visit):
    page = visit(app.url)
    tab = open_tab(page, "Pictures")
    type_and_send(tab, "What is it?")
    expect(notice(tab)).to_contain_text("Add a picture first")
    press(tab, "Use the camera")
    page.wait_for_function("document.querySelector('#pictures video').videoWidth")
    press(tab, "Take the picture")
    expect(tab.locator(".picture-frame img")).to_be_visible()
    page.evaluate("""async () => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await (await fetch("page/examples/3/picture")).blob()], "pasted.png"));
      document.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }""")
    expect(tab.locator(".picture-frame img")).to_have_js_property("naturalWidth", 1024)
    draft(tab).press("Enter")
    finished_reply(tab, 0)
    type_and_send(tab, "And now?")
    finished_reply(tab, 1)
    assert str(app.chat.requests[-1]["messages"]).count("data:image") == 1
