"""Hands-free in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from backend.media.audio import decode_audio
from harness.asking import say
from harness.hall import crowd, levelled
from harness.samples import example, silence, speech
from tests.browser.steps import (
    finished_reply,
    hands_free,
    heard_to_the_end,
    open_tab,
    press,
    speak,
    type_and_send,
    upload_picture,
)
from tests.fakes import tone


@pytest.mark.slow
def test_two_spoken_turns_of_which_the_second_interrupts_the_first(cpu_app, client, visit):
    state = hands_free(tab := open_tab(page := visit(cpu_app.url), "Talk"))
    speak(tab, speech("bridge.flac"))
    expect(tab.locator(".transcript").first).to_contain_text("Bridge", ignore_case=True)
    page.wait_for_function("played.length > 1 && played[1].ended", timeout=120_000)  # sooner would be a mere pause
    speak(tab, speech("capital.flac"))
    expect(finished_reply(tab, 1)).to_contain_text("Paris")
    expect(tab.locator(".reply").first).to_contain_text("Interrupted")
    assert heard_to_the_end(page)
    expect(state).to_have_text("Listening")


@pytest.mark.page
def test_it_can_stay_deaf_until_playing_has_ended(app, visit):
    app.voice.script = lambda _: [tone(5)]
    state = hands_free(tab := open_tab(visit(app.url), "Talk"))
    tab.get_by_label("Don't listen while speaking").check()
    speak(tab, speech("capital.flac"))
    finished_reply(tab, 0)  # all of it has arrived, and it is still playing
    before = len(app.ears.requests), len(app.chat.requests)  # the pause in that question may have started an early turn
    speak(tab, speech("sky.flac"))
    expect(state).to_have_text("Speaking")
    heard_to_the_end(tab.page)
    expect(state).to_have_text("Listening")
    tab.page.wait_for_timeout(1000)
    assert (len(app.ears.requests), len(app.chat.requests)) == before
    assert (tab.locator(".question").count(), tab.locator(".reply").count()) == (1, 1)
    speak(tab, speech("sky.flac"))
    finished_reply(tab, 1)


@pytest.mark.page
def test_one_conversation_runs_through_both_modes_a_picture_and_an_interruption(app, visit):
    app.ears.script, app.chat.script = lambda _: ["Hello there."], lambda _: ["One two three four five six."]
    type_and_send(tab := open_tab(visit(app.url), "Talk"), "Typed first.")
    heard_to_the_end(tab.page)
    state = hands_free(tab)
    upload_picture(tab, example("house.png"))
    expect(tab.get_by_alt_text("Attached picture")).to_be_visible()
    app.voice.script = lambda _: [tone(7)]
    speak(tab, speech("capital.flac"))
    expect(state).to_have_text("Speaking")
    app.voice.script = lambda _: [tone(0.3)]
    speak(tab, silence(2), speech("sky.flac"))
    expect(tab.locator(".reply").nth(1)).to_contain_text("Interrupted after")
    finished_reply(tab, 2)
    heard_to_the_end(tab.page)
    type_and_send(tab, "Typed last.")
    finished_reply(tab, 3)
    sent = str(app.chat.requests[-1]["messages"])
    assert [sent.count(text) for text in ("Typed", "data:image", "Hello there.", "five six.")] == [2, 1, 2, 2]


@pytest.mark.page
@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_line_that_fails_in_mid_question_is_announced_and_the_question_is_answered(app, visit, cable, fault):
    state = hands_free(tab := open_tab(visit(cable.url), "Talk"))
    speak(tab, question := speech("bridge.flac"), wait=False)
    expect(state).to_have_class(re.compile("hearing"))
    getattr(cable, fault)()
    expect(state).to_have_text("Reconnecting", timeout=10_000)
    expect(tab.page.get_by_role("alert")).to_contain_text("connection to the booth is lost", timeout=10_000)
    tab.page.wait_for_timeout(2000)
    cable.mend()
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
    expect(tab.locator(".question")).to_have_count(1)
    assert app.ears.requests[-1]["seconds"] > 0.8 * len(question) / 16_000


@pytest.mark.page
@pytest.mark.parametrize(("pause", "heard"), [(0.8, ["Both halves?"]), (1.6, ["A half?"] * 2)])
def test_a_question_with_a_pause_in_it_gets_one_answer_to_all_of_it(app, visit, pause, heard):
    app.ears.script = lambda form: ["Both halves?" if form["file"].size > 3.3 * 32_000 else "A half?"]
    app.chat.script = lambda _: [4, "Paris."]
    hands_free(tab := open_tab(visit(app.url), "Talk"))
    speak(tab, levelled(speech("bridge.flac")), silence(pause), levelled(speech("sky.flac")))
    expect(tab.locator(".words")).to_have_text(["Paris."])
    expect(tab.locator(".transcript")).to_have_text(heard)
    expect(tab.get_by_text("Thinking", exact=True)).to_have_count(0)
    assert re.findall(r"(?:A|Both) hal\w+\?", str(app.chat.requests[-1]["messages"])) == heard


@pytest.mark.page
def test_switching_it_on_keeps_a_recording(app, visit):
    press(tab := open_tab(visit(app.url, says=speech()), "Talk"), "Record")
    expect(tab.locator(".recording-clock")).to_have_text("0:02")
    tab.get_by_label("Hands-free").check()
    expect(tab.get_by_role("button", name="Your recording")).to_be_visible()


@pytest.mark.slow
def test_a_conversation_in_babble_with_a_murmur_over_the_reply(cpu_app, client, visit):
    state = hands_free(tab := open_tab(page := visit(cpu_app.url), "Talk"))
    okay = levelled(decode_audio(say(client, "Okay, I see.", "ljspeech"), 10))
    speak(tab, crowd(90, 15), wait=False)
    page.wait_for_timeout(4000)
    expect(tab.locator(".question")).to_have_count(0)
    speak(tab, levelled(speech("capital.flac")))
    expect(finished_reply(tab, 0)).to_contain_text("Paris")
    heard_to_the_end(page)
    speak(tab, levelled(speech("sky.flac")))
    expect(state).to_have_text("Speaking", timeout=60_000)
    speak(tab, okay[:16_000])
    finished_reply(tab, 1)
    heard_to_the_end(page)
    expect(tab.locator(".question")).to_have_count(2)
    expect(tab.locator("[data-interrupted]")).to_have_count(0)


@pytest.mark.page
def test_a_murmur_lowers_the_reply_and_a_loud_hall_is_told_to_use_the_button(app, visit):
    app.voice.script, app.chat.script = lambda _: [tone(5)], lambda _: ["One two three four five six. " * 2]
    state = hands_free(tab := open_tab(page := visit(app.url), "Talk"))
    page.evaluate("() => { window.gains = []; AudioParam.prototype.setTargetAtTime = (gain) => gains.push(gain); }")
    speak(tab, levelled(speech("sky.flac")))
    expect(state).to_have_text("Speaking")
    app.ears.script = lambda _: ["Mm-hmm."]
    page.evaluate("gains.length = 0")
    speak(tab, silence(2), levelled(speech()[:12_000]))
    page.wait_for_function("gains.length === 2")
    assert page.evaluate("gains") == [0.2, 1]
    expect(state).to_have_text("Speaking")
    expect(tab.locator(".question")).to_have_count(1)
    heard_to_the_end(page)
    speak(tab, crowd(30, 0), wait=False)
    expect(page.get_by_text("use the microphone button")).to_be_visible(timeout=30_000)
