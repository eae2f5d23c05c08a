"""The screen shows what the server has, and a late answer overwrites nothing that the visitor has done since."""

import re

import pytest
from playwright.sync_api import expect

from backend.media.audio import decode_audio
from harness.samples import example, silence, speech, wav_bytes
from harness.servers import wait_until
from tests.browser.conftest import ADA, stand_ins
from tests.browser.steps import (
    as_file,
    choose,
    clone_voice,
    draft,
    finished_reply,
    hands_free,
    heard_to_the_end,
    hold,
    notice,
    open_tab,
    press,
    record,
    speak,
    type_and_send,
    upload_picture,
    upload_sound,
)
from tests.fakes import app_with, tone

pytestmark = pytest.mark.page


def last_prompt(engine):
    return str(engine.requests[-1]["messages"])


def test_pictures_outlive_a_reload_whether_or_not_they_were_sent(app, visit):
    page = visit(app.url)
    for label in ("Talk", "Compare", "Pictures"):
        upload_picture(tab := open_tab(page, label), example("house.png"))
        expect(tab.locator(".chips img")).to_have_js_property("naturalWidth", 1024)
    type_and_send(tab, "What is it?")
    finished_reply(tab, 0)
    page.reload()
    for label in ("Talk", "Compare", "Pictures"):
        expect((tab := open_tab(page, label)).locator(".chips img")).to_have_js_property("naturalWidth", 1024)
    type_and_send(tab, "And its roof?")
    finished_reply(tab, 1)
    assert re.search("data:image.*What is it.*And its roof", last_prompt(app.chat))


def test_media_added_offline_says_so_and_goes_up_with_its_question(app, visit, cable):
    tab = open_tab(page := visit(cable.url, says=speech()), "Talk")
    cable.cut()
    upload_picture(tab, example("house.png"))
    record(tab, 2)
    expect(tab.locator(".unsent:visible")).to_have_count(2)
    record(tab, 2)
    expect(notice(tab)).to_contain_text("has replaced")
    cable.mend()
    expect(page.locator("#offline")).to_be_hidden()
    type_and_send(tab, "Look.")
    finished_reply(tab, 0)
    assert re.search("data:image.*Look.*" + ADA.text[:12], last_prompt(app.chat))


def test_silence_recorded_offline_is_called_silence_and_does_not_block_the_text(app, visit, cable):
    tab = open_tab(page := visit(cable.url), "Talk")
    cable.cut()
    upload_sound(tab, as_file("nothing.wav", wav_bytes(silence(2))))
    expect(tab.locator(".unsent:visible")).to_have_count(1)
    cable.mend()
    expect(notice(tab)).to_contain_text(re.compile("no speech|silent", re.IGNORECASE))
    expect(page.locator("#offline")).to_be_hidden()
    type_and_send(tab, "Hello?")
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


def test_typing_over_a_reply_that_has_not_sounded_drops_nothing_from_the_models_history(app, visit):
    app.chat.script, app.voice.script = lambda _: ["Point five is kiwis. ", 3600], lambda _: [3600]
    type_and_send(tab := open_tab(visit(app.url), "Talk"), "The secret word is pineapple.")
    expect(tab.locator(".words")).to_contain_text("kiwis")
    type_and_send(tab, "Explain point 5.")
    wait_until(lambda: len(app.chat.requests) == 2)
    assert re.search("pineapple.*kiwis.*Explain", last_prompt(app.chat))
    press(tab, "Start over")
    expect(tab.locator(".reply")).to_have_count(0)


def test_stop_during_a_cut_stops_the_reply_and_no_unplayed_word_is_quoted(app, visit, cable):
    app.chat.script = lambda _: ["One two three four five six. ", "Seven ", 3600]
    app.voice.script = lambda _: [tone(7)]
    type_and_send(tab := open_tab(page := visit(cable.url), "Talk"), "Count.")
    expect(tab.locator(".playing")).to_have_count(1)
    cable.cut()
    press(tab, "Stop")
    expect(tab.locator(".playing")).to_have_count(0)
    cable.mend()
    wait_until(lambda: not app.chat.active, 10)
    page.reload()
    expect(finished_reply(tab, 0)).to_contain_text("Stopped")
    expect(tab).not_to_contain_text("Interrupted after")


def test_replay_during_a_reply_plays_all_of_it(app, visit):
    app.chat.script = lambda _: ["This is the first part. This ", 3, "is the second part."]
    type_and_send(tab := open_tab(page := visit(app.url), "Talk"), "Go.")
    before = len(heard_to_the_end(page))
    press(tab, "Replay")
    finished_reply(tab, 0)
    assert sum(piece["seconds"] for piece in heard_to_the_end(page, before + 1)) == pytest.approx(0.3)
    assert len(app.voice.requests) == 2


def test_booth_mode_erases_nobody_in_the_middle_of_a_replay(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text("booth_mode = true\nidle_seconds = 5")
    (engines := stand_ins())["voice"].script = lambda _: [tone(4)]
    engines["chat"].script = lambda _: ["This is the first part. This is the second part."]
    with app_with(tmp_path / "data", engines, page=True, showcase=showcase) as app:
        phone = {"viewport": {"width": 375, "height": 667}}
        type_and_send(tab := open_tab(page := visit(app.url, **phone), "Talk"), "Go.")
        finished_reply(tab, 0)
        press(tab, "Stop")
        press(tab, "Replay")
        page.wait_for_timeout(7000)
        expect(tab.locator(".replaying")).to_have_count(1)
        expect(tab.locator(".question")).to_have_count(1)
        expect(page.locator("#countdown")).to_be_in_viewport()


def test_compare_keeps_its_pickers_over_a_reload_and_gives_another_model_the_picture_on_the_screen(app, visit):
    choose(tab := open_tab(page := visit(app.url), "Compare"), "First model", "fake-text")
    upload_picture(tab, example("house.png"))
    type_and_send(tab, "What is it?")
    expect(tab.locator(".reply h3")).to_have_text(["fake-text"] * 2)
    page.reload()
    expect(open_tab(page, "Compare").get_by_label("First model", exact=True)).to_have_value("fake-text")
    choose(tab, "Second model", "fake-vision")
    press(tab, "Send")
    expect(finished_reply(tab, 1)).to_contain_text("This is the answer.")
    assert re.search("data:image.*What is it", last_prompt(app.chat))


def test_the_voice_form_acts_on_the_voice_that_it_shows(app, visit):
    clone_voice(tab := open_tab(page := visit(app.url), "Voices"), ADA.wav)
    (second := page.context.new_page()).goto(app.url)
    expect((other := open_tab(second, "Voices")).get_by_label("Words heard")).to_have_value(ADA.text)
    second.route("**/gradio_api/run/**", lambda route: route.abort())  # so that its form goes stale
    tab.get_by_role("textbox", name="Name").fill("Renamed")
    press(tab, "Save")
    expect(tab.get_by_label("Voice, here")).to_have_value("Renamed")
    second.unroute_all(behavior="wait")
    other.get_by_label("Words heard").fill(corrected := f"{ADA.text} Yes.")
    with second.expect_response(lambda response: corrected in (response.request.post_data or "")):
        press(other, "Save")
    expect(other.get_by_role("textbox", name="Name")).to_have_value("Renamed")
    second.close()
    page.reload()
    expect(open_tab(page, "Voices").get_by_label("Words heard")).to_have_value(corrected)

    press(tab, "Delete this voice")
    expect(question := tab.get_by_text("Delete this voice?")).to_be_visible()
    choose(tab, "Voice, here and in every tab", "Anna")
    choose(tab, "Voice, here and in every tab", "Renamed")
    expect(tab.get_by_label("Words heard")).to_be_visible()
    expect(question).to_be_hidden()
    tab.get_by_label("Presets").first.click()
    expect(preset := tab.get_by_role("radio", name="Anna")).not_to_be_checked()
    choose(tab, "Voice, here and in every tab", "Anna")
    expect(preset).to_be_checked()


def test_a_clone_whose_first_sentence_fails_is_shown_as_saved(app, visit):
    (tab := open_tab(visit(app.url), "Voices")).get_by_label("New text").fill("???")
    clone_voice(tab, ADA.wav)
    expect(tab.locator(".reply")).to_contain_text("Your voice is saved")


def test_what_is_typed_after_enter_stays_and_a_lost_answer_does_not_bring_the_question_back(app, visit):
    tab = open_tab(page := visit(app.url), "Talk")
    held = hold(page, "**/page/talk/ask")
    type_and_send(tab, "First.")
    draft(tab).press_sequentially("Second")
    (route := held()).fetch()
    route.abort()
    finished_reply(tab, 0)
    page.wait_for_timeout(500)
    expect(draft(tab)).to_have_value("Second")
    expect(tab.locator(".question")).to_have_text(["First."])


def test_switching_hands_free_off_just_after_speaking_keeps_the_question(app, visit):
    state = hands_free(tab := open_tab(visit(app.url), "Talk"))
    speak(tab, speech("bridge.flac"), wait=False)
    expect(state).to_have_class(re.compile("hearing"))
    tab.page.wait_for_timeout(1000)
    tab.get_by_label("Hands-free").uncheck()
    expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")


def test_start_over_ends_a_recording(app, visit):
    press(tab := open_tab(page := visit(app.url, says=speech()), "Talk"), "Record")
    expect(tab.locator(".recording-clock")).to_have_text("0:01")
    press(tab, "Start over")
    page.wait_for_function("!streams[0].active")
    page.wait_for_timeout(500)
    expect(tab.locator(".chip:visible, .question")).to_have_count(0)


def test_while_compare_transcribes_it_shows_that_keeps_typing_and_starts_over_for_good(app, visit):
    app.ears.script = lambda _: [3, "A slow transcript."]
    upload_sound(tab := open_tab(page := visit(app.url), "Compare"), example("sky.flac"))
    expect(tab.locator(".reply[aria-busy=true]")).to_have_count(2)
    expect(tab.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    draft(tab).fill("My next one")
    finished_reply(tab, 1)
    expect(draft(tab)).to_have_value("My next one")
    upload_sound(tab, example("capital.flac"))
    wait_until(lambda: page.wait_for_timeout(20) or app.ears.active)
    press(tab, "Start over")
    wait_until(lambda: page.wait_for_timeout(20) or not app.ears.active)
    page.wait_for_timeout(1000)
    expect(tab.locator(".question, .reply")).to_have_count(0)


def test_a_second_upload_during_the_check_of_the_first_becomes_a_voice_too(app, visit):
    app.ears.script = lambda _: [2, ADA.text]
    (tab := open_tab(visit(app.url), "Voices")).get_by_label("This is my voice").check()
    upload_sound(tab, as_file("one.wav", ADA.wav))
    expect(tab.locator(".reply[aria-busy=true]")).to_be_visible()
    upload_sound(tab, as_file("two.wav", ADA.wav))
    expect(tab.get_by_label("Voice, here")).to_have_value("My voice 2")


def test_spoken_consent_shows_the_passage_that_it_will_accept(tmp_path, visit):
    with app_with(tmp_path, engines := stand_ins(), page=True, consent="spoken") as app:
        tab = open_tab(visit(app.url, says=decode_audio(ADA.wav, 60)), "Voices")
        expect(passage := tab.locator("blockquote")).not_to_be_empty()
        first = passage.inner_text()
        press(tab, "Record")
        expect(tab.locator(".recording-clock")).to_have_text("0:07")
        assert passage.inner_text() == first
        press(tab, "Finish recording")
        expect(notice(tab)).to_contain_text("new passage")
        expect(passage).not_to_have_text(first)
        second = passage.inner_text()
        engines["ears"].script = lambda _: [second]
        engines["ears"].requests.clear()
        upload_sound(tab, as_file("slow.wav", wav_bytes([*speech("bridge.flac")] * 8)))
        expect(tab.get_by_label("Words heard")).to_be_visible()
        assert max(request["seconds"] for request in engines["ears"].requests) > 21
