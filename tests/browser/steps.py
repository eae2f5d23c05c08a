"""What a visitor does on the page."""

import numpy as np
from playwright.sync_api import expect

from backend.media.data_urls import to_base64
from harness.samples import wav_bytes
from harness.servers import wait_until

# A microphone that the test can speak into at any moment.
LIVE_MICROPHONE = """() => {
  const context = new AudioContext();
  const microphone = context.createMediaStreamDestination();
  context.createConstantSource().connect(new GainNode(context, { gain: 0 })).connect(microphone);
  MediaDevices.prototype.getUserMedia = async () => (await context.resume(), microphone.stream.clone());
  window.speak = async (bytes) => {
    const source = new AudioBufferSourceNode(context, { buffer: await context.decodeAudioData(bytes.buffer) });
    source.connect(microphone);
    AudioScheduledSourceNode.prototype.start.call(source);
    await new Promise((ended) => (source.onended = ended));
  };
}"""


def open_tab(page, label):
    expect(page.locator(".pill")).to_have_attribute("data-state", "ready")
    page.get_by_role("tab", name=label).click()
    tab = page.locator(f"#{label.lower().replace(' ', '_')}")
    expect(tab).to_be_visible()
    return tab


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def choose(tab, picker, option):
    tab.get_by_label(picker, exact=True).click()
    tab.get_by_role("option", name=option).click()


def notice(tab):
    return tab.page.locator("#notice:visible")


def draft(tab):
    return tab.get_by_label("Your question")


def upload_sound(tab, file):
    tab.locator(".recorder input").set_input_files(file)


def upload_picture(tab, file):
    tab.locator("input[accept^=image]").set_input_files(file)


def clone_voice(tab, wav):
    tab.get_by_label("This is my voice").check()
    upload_sound(tab, as_file("me.wav", wav))
    expect(tab.get_by_label("Words heard")).to_be_visible()


def hands_free(tab, live=True):
    """Switches it on, and gives the label of its state. Into a `live` microphone the test can `speak`."""
    if live:
        tab.page.evaluate(LIVE_MICROPHONE)
    tab.get_by_label("Hands-free").check()
    expect(state := tab.locator(".listening")).to_have_text("Listening")
    return state


def speak(tab, *samples, wait=True):
    call = f"(wav) => {'' if wait else 'void '}speak(Uint8Array.from(atob(wav), (each) => each.charCodeAt(0)))"
    tab.page.evaluate(call, to_base64(wav_bytes(np.concatenate(samples))))


def record(tab, seconds):
    tab.get_by_role("button", name="Record", exact=True).click()
    finish = tab.get_by_role("button", name="Finish recording")
    expect(finish).to_be_visible()
    tab.page.wait_for_timeout(1000 * seconds)
    finish.click()


def type_and_send(tab, text):
    draft(tab).fill(text)
    draft(tab).press("Enter")


def finished_reply(tab, number):
    reply = tab.locator(".reply").nth(number)
    expect(reply).to_have_attribute("aria-busy", "false")
    return reply


def heard_to_the_end(page, since=0):
    """The pieces of sound after the first `since`, once they have all come out of the speakers."""
    page.wait_for_function(f"played.length > {since} && played.every((piece) => piece.ended)")
    return page.evaluate("played")[since:]


def as_file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def hold(page, url):
    """Holds up the next request to this address. Calling the result waits for it, and gives its route."""
    routes = []
    page.route(url, lambda route: routes.append(route), times=1)
    return lambda: wait_until(lambda: page.wait_for_timeout(20) or routes)[0]
