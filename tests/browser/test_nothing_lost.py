"""What a visitor made outlives a lost network, a restart and a reload."""

import re

import pytest
import soundfile
from playwright.sync_api import expect

from harness.samples import example, speech
from harness.servers import free_port, wait_until
from tests.browser.conftest import ADA, stand_ins
from tests.browser.steps import (
    clone_voice,
    draft,
    finished_reply,
    heard_to_the_end,
    open_tab,
    press,
    record,
    type_and_send,
    upload_picture,
)
from tests.fakes import app_with, tone

pytestmark = pytest.mark.page


def said(request):
    return [each["content"] for each in request["messages"] if isinstance(each["content"], str)][-3:]


def test_a_lost_network_gets_a_sentence_and_keeps_the_draft_the_recording_and_the_conversation(app, visit, cable):
    type_and_send(tab := open_tab(page := visit(cable.url, says=speech()), "Talk"), "First.")
    finished_reply(tab, 0)
    page.evaluate("window.notReloaded = true")
    draft(tab).fill("My careful words")
    cable.cut()
    record(tab, 2)
    expect(page.get_by_role("alert")).to_contain_text("Everything is still here")
    press(tab, "Send")
    page.wait_for_timeout(3000)
    cable.mend()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.wait_for_timeout(3000)  # Gradio would reload within two seconds
    assert page.evaluate("window.notReloaded")
    press(tab, "Send")
    finished_reply(tab, 1)
    assert said(app.chat.requests[-1]) == ["First.", "This is the answer.", f"My careful words\n{ADA.text}"]


def test_a_restarted_server_is_given_back_the_conversation_and_its_picture(tmp_path, visit):
    with app_with(tmp_path, before := stand_ins(), page=True, port=(port := free_port())) as app:
        upload_picture(tab := open_tab(page := visit(app.url), "Talk"), example("house.png"))
        type_and_send(tab, "First.")
        finished_reply(tab, 0)
        heard_to_the_end(page)
        before["chat"].refuse = lambda _: {"code": 400, "message": "No."}
        type_and_send(tab, "Refused.")
        failure = finished_reply(tab, 1).locator(".alert").inner_text()
        draft(tab).fill("Second.")
    expect(page.locator("#offline")).to_be_visible()
    with app_with(tmp_path, engines := stand_ins(), page=True, port=port):
        expect(page.locator("#offline")).to_be_hidden()
        press(tab, "Send")
        finished_reply(tab, 2)
        expect(tab.locator(".alert")).to_have_text(failure)
    sent = str(engines["chat"].requests[-1]["messages"])
    assert re.search("data:image.*First.*This is the answer.*Second", sent)


def test_a_page_of_another_build_reloads_and_erases_no_voice(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text("keep_log = true")
    with app_with(tmp_path, stand_ins(), page=True, port=(port := free_port())) as app:
        clone_voice(tab := open_tab(page := visit(app.url), "Voices"), ADA.wav)
        page.route("**/page/updates", lambda _: None)  # it never reconnects, so that only an event can tell it
    with app_with(tmp_path, stand_ins(), page=True, port=port, showcase=showcase):
        loads = []
        page.on("load", lambda _: loads.append(True))
        # Each reconnection that times out also ends the page's other requests, so one press may not arrive.
        wait_until(lambda: press(tab, "Say it") or page.wait_for_timeout(3000) or loads)
        page.unroute_all(behavior="ignoreErrors")
        expect(page.get_by_text("keeps a log")).to_be_visible()
        expect(open_tab(page, "Voices").get_by_label("Words heard")).to_have_value(ADA.text)


def test_start_over_is_not_undone_by_a_hidden_tab_after_a_restart(tmp_path, visit):
    with app_with(tmp_path, stand_ins(), page=True, port=(port := free_port())) as app:
        type_and_send(tab := open_tab(page := visit(app.url), "Talk"), "I am Zanzibar.")
        finished_reply(tab, 0)
        (hidden := page.context.new_page()).goto(app.url)
        expect(hidden.locator(".question")).to_have_count(1)
        hidden.route("**/page/updates", lambda route: route.abort())
        hidden.reload()  # it keeps its copy and has no stream, as when it is hidden
        expect(hidden.locator("#offline")).to_be_visible()
        expect(draft(hidden.locator("#talk"))).to_be_visible()
        press(tab, "Start over")
        expect(tab.locator(".question")).to_have_count(0)
        page.close()
    with app_with(tmp_path, engines := stand_ins(), page=True, port=port):
        hidden.unroute("**/page/updates")
        type_and_send(tab := open_tab(hidden, "Talk"), "Name a bird.")
        finished_reply(tab, 0)
        expect(tab.locator(".question")).to_have_text(["Name a bird."])
    assert "Zanzibar" not in str(engines["chat"].requests)


def test_a_reload_in_mid_reply_shows_the_conversation_as_the_model_knows_it(app, visit):
    app.chat.script = lambda _: ["It begins. ", 4, "It ends."]
    upload_picture(tab := open_tab(page := visit(app.url), "Talk"), example("house.png"))
    type_and_send(tab, "First.")
    expect(tab.locator(".words")).to_have_text("It begins.")
    draft(tab).fill("Second.")
    page.wait_for_function("sessionStorage['omnibooth.talk'] === 'Second.'")
    page.reload()
    expect(finished_reply(tab, 0)).to_contain_text("It begins. It ends.")
    expect(tab.get_by_alt_text("Your picture")).to_have_js_property("naturalWidth", 1024)
    expect(draft(tab)).to_have_value("Second.")
    press(tab, "Replay")
    assert heard_to_the_end(page)
    press(tab, "Send")
    expect(tab.locator(".words").nth(1)).to_contain_text("It begins.")
    assert said(app.chat.requests[-1])[-2:] == ["It begins. It ends.", "Second."]


def test_a_download_is_whole_or_says_that_it_is_a_part(app, visit):
    def download(button):
        with tab.page.expect_download() as saved:
            press(tab, button)
        return saved.value.suggested_filename, soundfile.info(saved.value.path()).duration

    tab = open_tab(visit(app.url), "Voices")
    app.voice.script = lambda _: [tone(1), 3600]
    press(tab, "Say it")
    assert download("Download the part so far")[0] == "omnibooth-synthetic-part.wav"
    press(tab, "Stop")
    expect(finished_reply(tab, 0)).to_contain_text(re.compile("Stopped before its end|Interrupted after"))
    assert download("Download the part that was made")[0] == "omnibooth-synthetic-part.wav"
    app.voice.script, app.voice.requests = lambda _: [tone(5)], []
    tab.get_by_label("New text").fill("This is one sentence of a long text. " * 12)
    press(tab, "Say it")
    name, seconds = download("Download")  # long before it has been played
    assert (name, seconds) == ("omnibooth-synthetic.wav", pytest.approx(5 * len(app.voice.requests)))
    assert seconds >= 15
