"""The call view, and the page in another language, on stand-in engines."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.samples import example, silence, speech
from harness.servers import ROOT
from tests.browser.conftest import ADA
from tests.browser.steps import (
    LIVE_MICROPHONE,
    choose,
    clone_voice,
    draft,
    finished_reply,
    notice,
    open_tab,
    press,
    record,
    speak,
    upload_sound,
)
from tests.fakes import tone

pytestmark = pytest.mark.page

WATCH = """() => {
  window.seen = [];
  const call = document.querySelector("dialog.call");
  new MutationObserver(() => seen.push([call.dataset.state, call.querySelector("[role=status]").textContent]))
    .observe(call.querySelector("[role=status]"), { childList: true });
}"""
# The stand-in microphone, beside the browser's own stand-in camera.
WITH_A_CAMERA = f"""() => {{
  const open = MediaDevices.prototype.getUserMedia.bind(navigator.mediaDevices);
  ({LIVE_MICROPHONE})();
  const microphone = MediaDevices.prototype.getUserMedia;
  MediaDevices.prototype.getUserMedia = (wish) => (wish.video ? open(wish) : microphone(wish));
}}"""


def test_a_clicker_holds_a_conversation_whose_captions_keep_time(app, visit):
    app.ears.script, app.chat.script = lambda _: ["Why?"], lambda _: [0.5, "One two three four five six seven eight."]
    app.voice.script = lambda _: [tone(3)]
    press(open_tab(page := visit(app.url, says=speech("sky.flac")), "Talk"), "Start a call")
    expect(call := page.get_by_role("dialog", name="Call")).to_have_attribute("data-state", "idle")
    page.evaluate(WATCH)
    page.keyboard.press("PageDown")
    expect(call).to_have_attribute("data-state", "listening")
    page.wait_for_timeout(2500)
    page.keyboard.press("Space")
    expect(call.locator(".said span")).to_contain_text("eight")  # still to be said
    page.wait_for_function("document.querySelector('dialog.call').style.getPropertyValue('--level') > 0.2")
    page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
    expect(call).to_have_attribute("data-state", "idle")
    expect(call.locator(".captions")).to_contain_text("Why? One two three four five six seven eight.")
    assert page.evaluate("axe.run('dialog.call')")["violations"] == []
    heard = page.evaluate("seen")
    assert "speaking" not in dict(heard) and sum("One two" in words for _, words in heard) == 1
    page.reload()
    press(call, "End the call")
    expect(page.locator("#talk .reply")).to_contain_text("One two")


def test_a_hands_free_question_shows_its_words_and_takes_one_frame_along(app, visit):
    app.ears.script = lambda _: ["What is this thing here?"]
    tab = open_tab(page := visit(app.url), "Talk")
    page.evaluate(WITH_A_CAMERA)
    uploads = []
    page.on("request", lambda request: "kind=picture" in request.url and uploads.append(request))
    press(tab, "Start a call")
    for name in ("Camera", "Hands-free"):
        press(call := page.get_by_role("dialog", name="Call"), name)
    expect(tab.locator(".listening")).to_have_text("Listening")
    speak(tab, speech("order.flac"), silence(0.5), wait=False)
    expect(call.locator(".asked")).to_have_text("What is this thing here?")
    assert not (uploads or app.chat.requests)
    expect(call.locator(".said")).to_have_text("This is the answer.")
    expect(call.get_by_alt_text("Your picture")).to_be_visible()
    assert len(uploads) == len(app.chat.requests) == 1 and "image_url" in json.dumps(app.chat.requests)
    press(call, "End the call")
    page.wait_for_function("streams.every((stream) => !stream.active)")


ENGLISH_LEFT = """() => {
  const found = new Set();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const element = node.parentElement;
    if (!element.closest("#booth, #notices") || element.closest("[translate=no], textarea, style, script")) continue;
    const names = ["title", "placeholder", "aria-label", "alt"];
    const texts = node.data ? [node.data] : names.map((name) => node.getAttribute?.(name));
    for (const text of texts) found.add(text?.trim());
  }
  return [...found].filter(Boolean);
}"""
NAMES = re.compile(r"(?i)fake-\S+|ears|anna|ada|iris|milo|my voice|\d+ s|[\W\d]")


def test_every_word_of_the_page_changes_with_its_language(app, visit):
    page = visit(app.url)
    for label in ("Talk", "Pictures", "Compare"):
        (tab := open_tab(page, label)).locator(".examples .example").first.click()
        finished_reply(tab, 0)
    press(tab := open_tab(page, "Transcribe"), "Try an example")
    expect(tab.locator(".score")).to_be_visible()
    clone_voice(open_tab(page, "Voices"), ADA.wav)
    expect(open_tab(page, "Engine room").locator(".lane").first).to_be_visible()
    tab, english = open_tab(page, "Talk"), page.evaluate(ENGLISH_LEFT)
    choose(tab, "Language", "Español")
    expect(page.get_by_role("tab", name="Hablar")).to_be_visible()
    assert [each for each in page.evaluate(ENGLISH_LEFT) if each in english and NAMES.sub("", each)] == []
    expect(page.locator("html")).to_have_attribute("lang", "es")
    expect(page.locator("#voices textarea").last).to_have_value(re.compile("^¡Hola!"))
    expect(tab.locator(".words")).to_have_text("This is the answer.")
    choose(tab, "Idioma", "English")
    expect(page.get_by_role("tab", name="Talk")).to_be_visible()


def test_the_page_starts_in_the_browsers_language_and_an_example_keeps_its_own(app, visit):
    tab = (page := visit(app.url, locale="de-AT")).locator("#talk")
    expect(tab).to_contain_text("Sie sprechen mit einer KI.")
    expect(tab.get_by_label("Sprache", exact=True)).to_have_value("Automatisch")
    press(tab, "Senden")
    expect(notice(tab)).to_contain_text("Es gibt noch nichts zu senden.")
    choose(tab, "Sprache", "Español")
    press(tab, "¿Por qué es azul el cielo?")
    finished_reply(tab, 0)
    assert app.ears.requests[-1]["language"] == "en" and page.get_by_role("tab", name="Hablar").is_visible()


# Storage that takes longer than the page's pause between two tries to reconnect, as on a slow phone.
SLOW_STORAGE = """() => {
  const { set } = Object.getOwnPropertyDescriptor(IDBTransaction.prototype, "oncomplete");
  Object.defineProperty(IDBTransaction.prototype, "oncomplete", {
    set(done) { set.call(this, () => setTimeout(done, 2500)); },
  });
}"""


def test_an_outage_loses_no_recording_over_a_reload_and_starts_nothing_over(app, cable, visit):
    tab = open_tab(page := visit(cable.url, says=speech("sky.flac")), "Talk")
    upload_sound(tab, example("sky.flac"))
    finished_reply(tab, 0)
    page.evaluate(SLOW_STORAGE)
    cable.cut()
    expect(page.locator("#offline")).to_be_visible()
    draft(tab).fill("And this")
    record(tab, 2.5)
    expect(tab.locator(".recorder .unsent")).to_be_visible()
    press(tab, "Start over")
    expect(notice(tab)).to_contain_text("nothing has been erased")
    page.goto("about:blank")
    cable.mend()
    page.goto(cable.url)
    expect(draft(open_tab(page, "Talk"))).to_have_value("And this")
    press(tab, "Your recording")
    expect(finished_reply(tab, 1)).to_contain_text("This is the answer.")
    assert app.ears.requests[-1]["seconds"] > 1


@pytest.mark.parametrize(("width", "height"), [(667, 375), (750, 342), (320, 568)])
def test_a_small_screen_shows_every_tabs_name_and_the_picture(app, visit, width, height):
    tab = open_tab(page := visit(app.url, viewport={"width": width, "height": height}), "Pictures")
    assert min(tab.locator(each).first.bounding_box()["height"] for each in (".picture-frame", ".chat")) > 50
    for name in page.get_by_role("tab").all():
        expect(name).to_be_in_viewport(ratio=1)
        assert name.evaluate("(each) => each.scrollWidth <= each.clientWidth + 1")
    assert page.get_by_role("tab").count() == 6
