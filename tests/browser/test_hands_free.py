"""Hands-free in Chromium."""

from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.samples import example, silence, speech
from tests.browser.steps import finished_reply, heard_to_the_end, open_tab, record, type_and_send
from tests.fakes import app_with, fake_listener, fake_responder, fake_speaker, tone

# A microphone that the test can speak into at any moment, and that can also hear the page's own speakers.
_LIVE_MICROPHONE = """
const context = new AudioContext();
const microphone = context.createMediaStreamDestination();
context.createConstantSource().connect(new GainNode(context, { gain: 0 })).connect(microphone);
navigator.mediaDevices.getUserMedia = async () => (await context.resume(), microphone.stream.clone());
window.speak = async (example) => {
  const buffer = await context.decodeAudioData(await (await fetch(`page/examples/${example}/audio`)).arrayBuffer());
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(microphone);
  AudioScheduledSourceNode.prototype.start.call(source);
  await new Promise((ended) => (source.onended = ended));
};
const Socket = WebSocket;
window.WebSocket = class extends Socket {
  constructor(...given) {
    super(...given);
    window.socket = this;
  }
};
"""


def hands_free(page):
    tab = open_tab(page, "Talk")
    tab.get_by_role("switch", name="Hands-free").check()
    state = tab.locator("[data-part=state]")
    expect(state).to_have_text("Listening")
    return tab, state


def test_two_turns_through_the_fake_microphone_and_the_second_interrupts_the_first(cpu_app, client, visit):
    talk = np.concatenate([silence(1.5), speech("bridge.flac"), silence(7), speech("capital.flac"), silence(60)])
    page = visit(cpu_app.url, says=talk)
    tab, state = hands_free(page)
    expect(tab.locator(".transcript").first).to_contain_text("Bridge", ignore_case=True)
    expect(finished_reply(tab, 1)).to_contain_text("Paris")
    expect(tab.locator(".reply").first).to_contain_text("Interrupted.")
    assert heard_to_the_end(page)
    expect(state).to_have_text("Listening")


@pytest.fixture
def app(tmp_path):
    engines = {"ears": fake_listener("Hello there."), "voice": fake_speaker(lambda _: [tone(0.3)])}
    engines["chat"] = fake_responder(0.5, "One two three four five six.", family="vision")
    with app_with(tmp_path / "data", engines, page=True) as app:
        yield SimpleNamespace(**vars(app), **engines)


def test_fault_08_it_can_stay_deaf_until_playing_has_ended(app, visit):
    app.voice.script = lambda _: [tone(5)]
    page = visit(app.url)
    page.evaluate(f"() => {{ {_LIVE_MICROPHONE} }}")
    tab, state = hands_free(page)
    tab.get_by_label("Don't listen while speaking").check()
    page.evaluate("speak(0)")
    finished_reply(tab, 0)  # all of it has arrived, and it is still playing
    page.evaluate("speak(1)")
    expect(state).to_have_text("Speaking")
    heard_to_the_end(page)
    expect(state).to_have_text("Listening")
    page.wait_for_timeout(1000)
    assert (tab.locator(".turn").count(), len(app.chat.requests)) == (1, 1)
    page.evaluate("speak(1)")
    finished_reply(tab, 1)


def test_one_conversation_runs_through_both_modes_a_picture_an_interruption_and_a_dropped_line(app, visit):
    page = visit(app.url)
    page.evaluate(f"() => {{ {_LIVE_MICROPHONE} }}")
    type_and_send(tab := open_tab(page, "Talk"), "Typed first.")
    finished_reply(tab, 0)
    heard_to_the_end(page)
    _, state = hands_free(page)
    tab.locator("[data-part=picture-file]").set_input_files(example("house.png"))
    expect(tab.get_by_alt_text("Attached picture")).to_be_visible()
    app.voice.script = lambda _: [tone(7)]
    page.evaluate("speak(0)")
    expect(state).to_have_text("Speaking")
    app.voice.script = lambda _: [tone(0.3)]
    page.evaluate("speak(1)")
    expect(tab.locator(".reply").nth(1)).to_contain_text("Interrupted.")
    finished_reply(tab, 2)
    heard_to_the_end(page)

    page.evaluate("window.dropped = socket; socket.close()")
    page.wait_for_function("socket !== dropped && socket.readyState === 1")
    expect(state).to_have_text("Listening")
    page.evaluate("speak(2)")
    finished_reply(tab, 3)
    sent = str(app.chat.requests[-1]["messages"])
    assert [sent.count(text) for text in ("Typed first.", "data:image", "Hello there.", "five six.")] == [1, 1, 3, 2]


def test_where_websockets_are_blocked_the_page_says_so_and_push_to_talk_works(app, visit):
    page = visit("about:blank", says=speech())
    page.route_web_socket("**/v1/realtime*", lambda socket: socket.close())
    page.goto(app.url)
    tab = open_tab(page, "Talk")
    tab.get_by_role("switch", name="Hands-free").click()
    expect(tab.get_by_role("alert")).to_contain_text("this network blocks it")
    expect(tab.get_by_role("switch")).not_to_be_checked()
    record(tab, 2)
    expect(finished_reply(tab, 0)).to_contain_text("One two")
