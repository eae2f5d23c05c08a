"""The Voices tab in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from backend.admission.capabilities import Task
from backend.media.audio import decode_audio
from backend.voices.catalogue import bundled_voices
from harness.asking import transcribe, words
from harness.samples import median_pitch
from tests.browser.steps import as_file, finished_reply, heard_to_the_end, open_tab, record
from tests.fakes import FakeEngine, app_with, fake_cloner, fake_listener, tone

MILO = bundled_voices()["milo"].reference


@pytest.mark.slow
def test_a_recorded_voice_answers_a_question_about_a_picture(cpu_app, client, visit):
    page = visit(cpu_app.url, says=decode_audio(MILO.wav, 60))
    tab = open_tab(page, "Voices")
    tab.get_by_label("This is my voice").check()
    tab.get_by_label("New text").fill("Hello there.")
    record(tab, 9.5)
    expect(tab.locator(".status progress")).to_be_visible()
    expect(tab.get_by_label("Words heard")).to_have_value(re.compile("comfortable"))
    finished_reply(tab, 0)
    heard_to_the_end(page)

    tab = open_tab(page, "Pictures")
    expect(tab.get_by_label("Voice").locator(":checked")).to_have_text("My voice")
    tab.get_by_role("button", name="What color is the house?").click()
    expect(finished_reply(tab, 0)).to_contain_text(re.compile("red", re.IGNORECASE))
    with page.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    answer = download.value.path().read_bytes()
    assert {"red", "read", "house"} & set(words(transcribe(client, answer)))
    assert median_pitch(answer) == pytest.approx(median_pitch(MILO.wav), rel=0.25)


def test_a_voice_is_corrected_renamed_exported_deleted_imported_and_erased(tmp_path, visit):
    cloner = fake_cloner()
    with app_with(tmp_path / "data", {"ears": fake_listener(MILO.text), "clone": cloner}, page=True) as app:
        page = visit(app.url)
        page.on("dialog", lambda dialog: dialog.accept())
        tab = open_tab(page, "Voices")
        expect(tab.get_by_role("button", name="Design")).to_be_hidden()
        tab.locator("[data-part=audio-file]").set_input_files(as_file("me.wav", MILO.wav))
        expect(tab.get_by_role("alert")).to_contain_text("Confirm that this voice is yours")
        tab.get_by_label("This is my voice").check()
        tab.get_by_role("button", name="Use my recording").click()

        tab.get_by_label("Words heard").fill("Good morning.")
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("alert")).to_contain_text("cannot be all the words")
        tab.get_by_label("Words heard").fill(corrected := MILO.text.replace("morning", "evening"))
        tab.get_by_role("textbox", name="Name").fill("<b>Zoë</b>/..")
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("option", name="<b>Zoë</b>/..")).to_have_count(1)
        tab.get_by_role("button", name="Your recording").click()
        page.wait_for_function("played.at(-1).seconds > 5")

        with page.expect_download() as download:
            tab.get_by_role("button", name="Export").click()
        tab.get_by_role("button", name="Delete").click()
        expect(tab.get_by_role("textbox", name="Name")).to_be_hidden()
        cloner.requests.clear()
        tab.locator("[data-part=voice-file]").set_input_files(download.value.path())
        expect(tab.get_by_role("textbox", name="Name")).to_have_value("<b>Zoë</b>/..")
        finished_reply(tab, 0)
        assert cloner.requests[0]["ref_text"] == corrected

        tab.get_by_role("button", name="Erase my data").click()
        expect(tab.get_by_role("textbox", name="Name")).to_be_hidden()
        assert not list(app.data_dir.glob("voices/*"))


def test_styles_and_designs_are_offered_where_an_engine_has_them(tmp_path, visit):
    custom = FakeEngine(
        "qwen3-tts", lambda _: [tone(0.2)], task=Task.PRESET, presets=("ryan",), takes_instructions=True
    )
    design = FakeEngine("qwen3-tts", lambda _: [tone(0.2)], task=Task.DESIGN, takes_instructions=True)
    with app_with(tmp_path, {"custom": custom, "design": design}, page=True) as app:
        tab = open_tab(visit(app.url), "Voices")
        expect(tab.get_by_role("button", name="Clone")).to_be_hidden()
        tab.get_by_label("Style").fill("Slowly.")
        tab.get_by_role("button", name="Ryan").click()
        finished_reply(tab, 0)
        tab.get_by_role("button", name="Design").click()
        tab.get_by_label("How it sounds").fill("An old sailor.")
        tab.get_by_role("button", name="Say it").click()
        finished_reply(tab, 0)
    assert (custom.requests[0]["voice"], custom.requests[0]["instructions"]) == ("ryan", "Slowly.")
    assert (design.requests[0]["task_type"], design.requests[0]["instructions"]) == ("VoiceDesign", "An old sailor.")
