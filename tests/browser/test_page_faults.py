"""The page when things go wrong, on stand-in engines that can be made to."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from harness.samples import example, speech
from harness.servers import wait_until
from tests.browser.steps import as_file, finished_reply, heard_to_the_end, open_tab, record, type_and_send
from tests.fakes import app_with, fake_listener, fake_responder, fake_speaker, tone


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory):
    engines = {"ears": fake_listener(), "chat": fake_responder(family="vision"), "voice": fake_speaker()}
    with app_with(tmp_path_factory.mktemp("page"), engines, page=True, restart_wait_seconds=1) as app:
        yield SimpleNamespace(**vars(app), **engines)


@pytest.fixture
def app(shared_app):
    wait_until(lambda: all(engine.status.state == "ready" for engine in shared_app.fleet.engines.values()))
    shared_app.chat.script, shared_app.chat.refuse = lambda _: ["This is the answer."], lambda _: None
    shared_app.voice.script = lambda _: [tone(0.3)]
    return shared_app


def test_fault_05_send_during_a_recording_sends_all_of_it(app, visit):
    tab = open_tab(visit(app.url, says=speech()), "Talk")
    tab.get_by_role("button", name="Send", exact=True).click()
    expect(tab.get_by_role("alert")).to_contain_text("nothing to send")
    tab.get_by_role("button", name="Record", exact=True).click()
    expect(tab.locator("[data-part=clock]")).to_have_text("0:02")
    tab.get_by_role("button", name="Send", exact=True).click()
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
    expect(tab.locator(".turn")).to_have_count(1)


@pytest.mark.parametrize(("host", "cure"), [("booth.test", "HTTPS"), ("127.0.0.1", "microphone is blocked")])
def test_fault_06_a_withheld_microphone_is_explained_and_uploads_work(app, visit, host, cure):
    flags = ["--host-resolver-rules=MAP booth.test 127.0.0.1", "--no-proxy-server"]
    tab = open_tab(visit(app.url.replace("127.0.0.1", host), permitted=False, flags=flags), "Talk")
    tab.get_by_role("button", name="Record", exact=True).click()
    expect(tab.get_by_role("alert")).to_contain_text(cure)
    tab.locator("[data-part=audio-file]").set_input_files(example("sky.flac"))
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


def test_fault_07_a_misheard_recording_is_sent_again_in_a_chosen_language(app, visit):
    tab = open_tab(visit(app.url), "Talk")
    tab.get_by_role("button", name="Why is the sky blue?").click()
    finished_reply(tab, 0)
    assert "language" not in app.ears.requests[-1]
    tab.get_by_label("Language", exact=False).last.select_option("English")
    tab.get_by_role("button", name="Send this recording again").click()
    tab.get_by_role("button", name="Send", exact=True).click()
    finished_reply(tab, 1)
    assert app.ears.requests[-1]["language"] == "en"


def test_fault_26_a_steady_tone_plays_without_gaps(app, visit):
    app.chat.script = lambda _: ["This steady tone lasts eight whole seconds."]
    app.voice.script = lambda _: [piece for _ in range(32) for piece in (tone(0.25), 0.05)]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Hum.")
    finished_reply(tab, 0)
    pieces = page.evaluate("played")
    assert len(pieces) > 8
    assert sum(piece["seconds"] for piece in pieces) == pytest.approx(8)
    assert all(b["when"] == pytest.approx(a["when"] + a["seconds"], abs=1e-6) for a, b in pairwise(pieces))


def test_fault_27_levels_are_kept_and_a_reply_can_be_replayed(app, visit):
    app.chat.script = lambda _: ["This part is quiet. This part is loud."]
    app.voice.script = lambda body: [tone(0.3, 0.05 if "quiet" in body["input"] else 0.8)]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Go.")
    finished_reply(tab, 0)
    heard_to_the_end(page)
    tab.get_by_role("button", name="Replay").click()
    assert [piece["peak"] for piece in heard_to_the_end(page)] == pytest.approx([0.05, 0.8] * 2, abs=0.002)


def test_fault_24_the_page_keeps_the_text_when_speech_is_down(app, visit):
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
    tab.locator("[data-part=picture-file]").set_input_files([as_file("a.png", b"no picture")])
    expect(tab.get_by_role("alert")).to_contain_text("cannot be read as a picture")
    tab.locator("[data-part=picture-file]").set_input_files(example("house.png"))
    tab.get_by_label("Your question").fill("My careful words")
    record(tab, 2)
    expect(tab.get_by_role("alert")).to_contain_text("Not today.")
    expect(tab.get_by_label("Your question")).to_have_value("My careful words")
    app.chat.refuse = lambda _: None
    tab.get_by_label("Your question").press("Enter")
    finished_reply(tab, 0)
    picture, text = app.chat.requests[-1]["messages"][-1]["content"]
    assert (picture["type"], text["text"]) == ("image_url", "My careful words\nWhat did I say?")


@pytest.mark.parametrize("leave", ["stop", "close"])
def test_stop_and_a_closed_tab_free_the_engine(app, visit, leave):
    app.chat.script = lambda _: ["So far ", 3600]
    page = visit(app.url)
    type_and_send(tab := open_tab(page, "Talk"), "Go.")
    expect(tab.locator(".words")).to_have_text("So far")
    assert app.chat.active == 1
    page.keyboard.press("Escape") if leave == "stop" else page.close()
    wait_until(lambda: app.chat.active == 0)


def test_text_stays_text_and_nothing_is_lost_from_a_quick_reply(app, visit):
    markup = "<img src=x onerror=alert(1)> ![a](/x) ${1} {{2}}"
    app.chat.script = lambda _: [markup, *(piece for n in range(300) for piece in (f" {n}", 0.002))]
    tab = open_tab(visit(app.url), "Talk")
    tab.get_by_label("Voice").select_option("none")
    type_and_send(tab, markup)
    expect(finished_reply(tab, 0).locator(".words")).to_have_text(f"{markup} {' '.join(map(str, range(300)))}")
    expect(tab.locator(".question")).to_have_text(markup)
    expect(tab.locator(".turn img")).to_have_count(0)


def test_the_camera_and_a_paste_each_start_a_conversation_that_survives_being_forgotten(app, visit):
    page = visit(app.url)
    tab = open_tab(page, "Pictures")
    type_and_send(tab, "What is it?")
    expect(tab.get_by_role("alert")).to_contain_text("Add a picture first")
    tab.get_by_role("button", name="Use the camera").click()
    page.wait_for_function("document.querySelector('#pictures video').videoWidth")
    tab.get_by_role("button", name="Take the picture").click()
    expect(tab.locator("[data-part=shown]")).to_be_visible()
    page.evaluate("""async () => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await (await fetch("page/examples/3/picture")).blob()], "pasted.png"));
      document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }""")
    expect(tab.locator("[data-part=shown]")).to_have_js_property("naturalWidth", 1024)
    tab.get_by_label("Your question").press("Enter")
    finished_reply(tab, 0)
    app.booth.conversations.forget(page.evaluate("localStorage['omnibooth.visitor']"))
    type_and_send(tab, "And now?")
    expect(finished_reply(tab, 1)).to_contain_text("earlier turns were forgotten")
    assert app.chat.requests[-1]["messages"][-1]["content"][0]["type"] == "image_url"
