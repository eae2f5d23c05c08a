"""The Voices tab in Chromium."""

import re
from difflib import SequenceMatcher

import pytest
from playwright.sync_api import expect

from backend.gate.capabilities import Task
from backend.media.audio import decode_audio
from backend.voices.catalogue import bundled_voices
from harness.asking import transcribe, words
from harness.samples import median_pitch
from harness.servers import wait_until
from tests.browser.steps import (
    as_file,
    finished_reply,
    heard_to_the_end,
    notice,
    open_tab,
    press,
    record,
    upload_sound,
)
from tests.fakes import FakeEngine, app_with, fake_cloner, fake_listener, tone

MILO = bundled_voices()["milo"].reference


@pytest.mark.slow
def test_a_recorded_voice_answers_a_question_about_a_picture(cpu_app, client, visit):
    page = visit(cpu_app.url, says=decode_audio(MILO.wav, 60))
    tab = open_tab(page, "Voices")
    tab.get_by_label("This is my voice").check()
    tab.get_by_label("New text").fill("Hello there.")
    record(tab, 9.5)
    expect(tab.locator(".player progress")).to_be_visible()
    expect(tab.get_by_label("Words heard")).to_have_value(re.compile("comfortable"))
    finished_reply(tab, 0)
    heard_to_the_end(page)

    tab = open_tab(page, "Pictures")
    expect(tab.get_by_label("Voice", exact=True)).to_have_value("My voice")
    press(tab, "What color is the house?")
    expect(finished_reply(tab, 0)).to_contain_text(re.compile("red", re.IGNORECASE))
    with page.expect_download() as download:
        press(tab, "Download")
    answer = download.value.path().read_bytes()
    heard, written = words(transcribe(client, answer)), words(tab.locator(".words").inner_text())
    assert SequenceMatcher(None, " ".join(heard), " ".join(written)).ratio() > 0.75, (heard, written)
    assert median_pitch(answer) == pytest.approx(median_pitch(MILO.wav), rel=0.25)


@pytest.mark.page
def test_a_voice_is_corrected_renamed_exported_deleted_imported_and_erased(tmp_path, visit):
    cloner = fake_cloner()
    with app_with(tmp_path / "data", {"ears": fake_listener(MILO.text), "clone": cloner}, page=True) as app:
        page = visit(app.url)
        tab = open_tab(page, "Voices")
        expect(tab.get_by_label("Design")).to_be_hidden()
        upload_sound(tab, as_file("me.wav", MILO.wav))
        expect(notice(tab)).to_contain_text("Confirm that this voice is yours")
        tab.get_by_label("This is my voice").check()
        press(tab, "Use my recording")

        tab.get_by_label("Words heard").fill("Good morning.")
        press(tab, "Save")
        expect(notice(tab)).to_contain_text("cannot be all the words")
        tab.get_by_label("Words heard").fill(corrected := MILO.text.replace("morning", "evening"))
        tab.get_by_role("textbox", name="Name").fill("<b>Zoë</b>/..")
        press(tab, "Save")
        expect(tab.get_by_label("Voice, here")).to_have_value("<b>Zoë</b>/..")
        press(tab, "Your recording")
        page.wait_for_function("played.at(-1).seconds > 5")

        with page.expect_download() as download:
            press(tab, "Export this voice")
        press(tab, "Delete this voice")
        press(tab, "Delete")
        expect(tab.get_by_role("textbox", name="Name")).to_be_hidden()
        cloner.requests.clear()
        with page.expect_file_chooser() as chooser:
            press(tab, "Import a voice")
        chooser.value.set_files(download.value.path())
        expect(tab.get_by_role("textbox", name="Name")).to_have_value("<b>Zoë</b>/..")
        finished_reply(tab, 0)
        assert cloner.requests[0]["ref_text"] == corrected

        press(tab, "Erase my data")
        press(tab, "Erase")
        expect(tab.get_by_role("textbox", name="Name")).to_be_hidden()
        assert not list(app.data_dir.glob("voices/*"))


@pytest.mark.page
def test_styles_and_designs_are_offered_where_an_engine_has_them(tmp_path, visit):
    custom = FakeEngine(
        "qwen3-tts", lambda _: [tone(0.2)], task=Task.PRESET, presets=("ryan",), takes_instructions=True
    )
    design = FakeEngine("qwen3-tts", lambda _: [tone(0.2)], task=Task.DESIGN, takes_instructions=True)
    with app_with(tmp_path, {"custom": custom, "design": design}, page=True) as app:
        tab = open_tab(visit(app.url), "Voices")
        expect(tab.get_by_label("Clone")).to_be_hidden()
        tab.get_by_label("Style").fill("Slowly.")
        tab.get_by_label("Ryan").click()
        finished_reply(tab, 0)
        said = len(custom.requests)
        tab.get_by_label("Ryan").click()  # it is the chosen one now
        wait_until(lambda: len(custom.requests) > said)
        tab.get_by_label("Design").click()
        tab.get_by_label("How it sounds").fill("An old sailor.")
        press(tab, "Say it")
        wait_until(lambda: design.requests)
    assert (custom.requests[0]["voice"], custom.requests[0]["instructions"]) == ("ryan", "Slowly.")
    assert (design.requests[0]["task_type"], design.requests[0]["instructions"]) == ("VoiceDesign", "An old sailor.")
