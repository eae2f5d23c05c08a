"""Fixtures that open the page in a real browser."""

from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.samples import silence, wav_bytes
from tests.programs import chromium

# Notes every device that the page opens, and every piece of sound that it hands to Web Audio.
SPY = """
window.played = [];
window.streams = [];
const devices = window.MediaDevices?.prototype ?? {};
const openDevice = devices.getUserMedia;
devices.getUserMedia = async function (wish) {
  streams.push(await openDevice.call(this, wish));
  return streams.at(-1);
};
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const peak = this.buffer.getChannelData(0).reduce((most, sample) => Math.max(most, sample), 0);
  const piece = { when, seconds: this.buffer.duration, peak, ended: false };
  this.addEventListener("ended", () => (piece.ended = true));
  window.played.push(piece);
  return start.apply(this, arguments);
};
"""


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture
def visit(playwright, tmp_path, request):
    """Opens the page in a browser of its own. `says` is what the microphone hears each time it is opened."""
    executable = chromium(light=(on_stand_ins := bool(request.node.get_closest_marker("page"))))
    problems, patience = [], 30_000 if on_stand_ins else 120_000
    expect.set_options(timeout=patience)

    def open_page(url, says=None, permitted=True, flags=(), errors_expected=False, **options):
        flags = ["--disable-background-networking", "--disable-component-update", *flags]
        flags += ["--use-fake-device-for-media-stream", f"--use-fake-ui-for-media-stream{'' if permitted else '=deny'}"]
        if says is not None:
            feed_microphone(tmp_path, says)
            flags.append(f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}%noloop")
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        opened.callback(browser.close)
        page = browser.new_context(**options).new_page()
        page.set_default_timeout(patience)
        page.on("pageerror", lambda error: errors_expected or problems.append(error))
        page.add_init_script(SPY)
        page.goto(url)
        return page

    with ExitStack() as opened:
        yield open_page
    assert not problems


def feed_microphone(folder, samples):
    (folder / "microphone.wav").write_bytes(wav_bytes(np.concatenate([silence(0.5), samples, silence(1)])))
