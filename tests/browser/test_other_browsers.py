"""The main turn in Firefox and in WebKit, on the real models. Playwright cannot drive their stock builds."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.webkitgtk.service import Service as WebKitService

from backend.media.data_urls import to_base64
from harness.samples import silence, speech, wav_bytes
from harness.servers import ROOT, wait_until
from tests.browser.chromium import SPY
from tests.browser.steps import LIVE_MICROPHONE
from tests.programs import missing

pytestmark = pytest.mark.slow


def program(name):
    path = f"{ROOT / '.venv-gecko' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return shutil.which(name, path=path) or missing(name)


@pytest.fixture
def speakers(tmp_path_factory, monkeypatch):
    """Firefox starts no sound without a device to play it on."""
    socket = tmp_path_factory.mktemp("pulse") / "socket"
    modules = ["-L", "module-null-sink", "-L", f"module-native-protocol-unix auth-anonymous=1 socket={socket}"]
    with subprocess.Popen(
        [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no", *modules]
    ) as server:
        try:
            wait_until(socket.exists)
            monkeypatch.setenv("PULSE_SERVER", f"unix:{socket}")
            yield
        finally:
            server.terminate()


@pytest.fixture
def firefox(speakers):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


@pytest.fixture
def webkit(speakers):
    executable = program("WebKitWebDriver")
    with subprocess.Popen([program("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as screen:
        try:
            service = WebKitService(executable, env={**os.environ, "DISPLAY": f":{screen.stdout.readline().strip()}"})
            with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                yield driver
        finally:
            screen.terminate()


class Visit:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get(url)
        self.shows(".pill[data-state=ready]")
        driver.execute_script(f"{SPY}; ({LIVE_MICROPHONE})()")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent.toLowerCase())"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text=""):
        wait_until(lambda: any(self.texts("#notice")) or any(text in each for each in self.texts(selector)))
        assert self.texts("#notice") == [""]

    def click(self, selector):
        self.driver.find_element("css selector", f"#talk {selector}").click()

    def speak(self, name):
        script = "return speak(Uint8Array.from(atob(arguments[0]), (each) => each.charCodeAt(0)))"
        self.driver.execute_script(
            script, to_base64(wav_bytes(np.concatenate([silence(0.5), speech(name), silence(0.5)])))
        )

    def hears(self):
        wait_until(lambda: self.driver.execute_script("return played.some((piece) => piece.ended && piece.peak > 0.1)"))


@pytest.mark.parametrize("browser", ["firefox", "webkit"])
def test_a_hands_free_question_is_answered_aloud(cpu_app, client, request, browser):
    visit = Visit(request.getfixturevalue(browser), cpu_app.url)
    visit.click(".switch input")
    visit.shows("#talk .listening", "listening")
    visit.speak("capital.flac")
    visit.shows(".words", "paris")
    visit.hears()


@pytest.mark.parametrize("browser", ["firefox", "webkit"])
def test_a_recorded_question_is_answered_aloud(cpu_app, client, request, browser):
    visit = Visit(request.getfixturevalue(browser), cpu_app.url)
    visit.click(".mic")
    visit.shows(".mic.recording")
    visit.speak("capital.flac")
    visit.click(".mic")
    visit.shows(".words", "paris")
    visit.hears()
