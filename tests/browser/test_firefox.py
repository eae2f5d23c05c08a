"""The main turn in Firefox, on the real models."""

import shutil

import pytest
from playwright.sync_api import expect

from harness.samples import speech
from tests.browser.chromium import SPY
from tests.browser.steps import finished_reply, hands_free, heard_to_the_end, open_tab, press, speak


def test_a_recorded_and_a_hands_free_question_are_answered_aloud(cpu_app, playwright):
    executable = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("needs Firefox on the PATH")
    expect.set_options(timeout=60_000)
    preferences = {"media.navigator.permission.disabled": True, "media.navigator.streams.fake": True}
    with playwright.firefox.launch(
        channel="moz-firefox", executable_path=executable, firefox_user_prefs=preferences
    ) as firefox:
        # A stock Firefox cannot be told to emulate these.
        page = firefox.new_page(color_scheme="null", reduced_motion="null", forced_colors="null", contrast="null")
        page.add_init_script(SPY)
        page.goto(cpu_app.url)
        hands_free(tab := open_tab(page, "Talk"))
        speak(tab, speech("capital.flac"))
        expect(finished_reply(tab, 0)).to_contain_text("Paris")
        assert max(piece["peak"] for piece in heard_to_the_end(page)) > 0.1
        tab.get_by_label("Hands-free").uncheck()
        press(tab, "Record")
        speak(tab, speech("sky.flac"))
        press(tab, "Finish recording")
        expect(tab.locator(".transcript").nth(1)).to_contain_text("sky blue", ignore_case=True)
        expect(tab.locator(".reply.playing")).to_be_visible()
