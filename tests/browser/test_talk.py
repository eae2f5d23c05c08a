"""Talk and Pictures in Chromium, on the real models."""

import re

import pytest
import soundfile
from playwright.sync_api import expect

from backend.media.output import SYNTHETIC_TAG
from harness.prints import CARD, RECEIPT, photo_of
from harness.samples import example, picture, picture_bytes, speech
from tests.browser.chromium import feed_microphone
from tests.browser.steps import (
    as_file,
    choose,
    finished_reply,
    heard_to_the_end,
    open_tab,
    press,
    record,
    type_and_send,
    upload_picture,
    upload_sound,
)


def has(word):
    return re.compile(rf"\b{word}\b", re.IGNORECASE)


def test_two_spoken_turns_in_a_row_are_heard_answered_and_played(cpu_app, visit, tmp_path):
    page = visit(cpu_app.url, says=speech("capital.flac"))
    tab = open_tab(page, "Talk")
    record(tab, 3.5)
    expect(tab.locator(".transcript").first).to_contain_text("capital of France", ignore_case=True)
    expect(finished_reply(tab, 0)).to_contain_text("Paris")
    first = heard_to_the_end(page)
    assert max(piece["peak"] for piece in first) > 0.1

    feed_microphone(tmp_path, speech("sky.flac"))
    record(tab, 3)
    expect(tab.locator(".transcript").nth(1)).to_contain_text("sky blue", ignore_case=True)
    expect(tab.locator(".reply").nth(1)).to_contain_text(has("(light|atmosphere|scatter\\w*)"))
    expect(tab.locator(".reply.playing")).to_be_visible()
    page.wait_for_function(f"played[{len(first)}]?.ended")

    page.keyboard.press("Escape")
    with page.expect_download() as download:
        tab.get_by_role("button", name="Download").first.click()
    assert soundfile.info(download.value.path()).duration == pytest.approx(sum(piece["seconds"] for piece in first))
    assert SYNTHETIC_TAG.encode() in download.value.path().read_bytes()


@pytest.mark.slow
def test_an_upload_asks_about_an_iphone_picture(cpu_app, visit):
    page = visit(cpu_app.url)
    tab = open_tab(page, "Talk")
    upload_picture(tab, as_file("a.heic", picture_bytes(picture(), "HEIF")))
    expect(tab.get_by_alt_text("Attached picture")).to_have_js_property("naturalWidth", picture().width)
    upload_sound(tab, example("colour.flac"))
    expect(tab.locator(".transcript")).to_contain_text("house", ignore_case=True)
    expect(finished_reply(tab, 0)).to_contain_text(has("red"))
    assert heard_to_the_end(page)


@pytest.mark.slow
def test_a_picture_example_takes_one_click_and_follow_ups_keep_the_picture(cpu_app, visit):
    tab = open_tab(visit(cpu_app.url), "Pictures")
    press(tab, "How much is a coffee?")
    expect(finished_reply(tab, 0)).to_contain_text("3.50")
    type_and_send(tab, "How much is the tea?")
    expect(finished_reply(tab, 1)).to_contain_text("2.75")


@pytest.mark.slow
def test_a_conversation_belongs_to_one_visitor(cpu_app, visit):
    first, second = (open_tab(visit(cpu_app.url), "Talk") for _ in range(2))
    for tab in (first, second):
        choose(tab, "Voice", "None (text only)")
    type_and_send(first, "My dog is called Zanzibar. Say OK.")
    finished_reply(first, 0)
    for tab in (first, second):
        type_and_send(tab, "What is my dog called?")
    expect(finished_reply(first, 1)).to_contain_text("Zanzibar")
    expect(finished_reply(second, 0)).not_to_contain_text("Zanzibar")


@pytest.mark.slow
def test_a_receipt_is_read_and_the_words_of_the_answer_are_marked_on_it(cpu_app, visit):
    tab = open_tab(visit(cpu_app.url), "Pictures")
    upload_picture(tab, as_file("receipt.jpg", photo_of(RECEIPT, turned=6)))
    type_and_send(tab, "What is the total?")
    expect(finished_reply(tab, 0)).to_contain_text("8.25")
    expect(tab.locator(".close-up img")).to_be_visible()
    expect(marks := tab.locator(".picture-frame .marks polygon")).to_have_count(2)
    total = marks.first.bounding_box()
    type_and_send(tab, "How much is the rye loaf?")
    expect(finished_reply(tab, 1)).to_contain_text("3.80")
    assert marks.first.bounding_box()["y"] < total["y"] - total["height"]

    upload_picture(tab, example("house.png"))
    expect(marks).to_have_count(0)


@pytest.mark.slow
def test_on_compare_a_model_reads_a_picture_by_itself_or_says_that_it_cannot_see(cpu_app, visit):
    tab = open_tab(visit(cpu_app.url), "Compare")
    upload_picture(tab, as_file("card.jpg", photo_of(CARD)))
    type_and_send(tab, "Which company does she work for?")
    expect(finished_reply(tab, 1).locator(".words")).to_contain_text("Brightwell")
    expect(finished_reply(tab, 0)).to_contain_text("This model cannot see")
