"""A team's own adapter, beside its base, from one line."""

import httpx
import pytest

from backend.hub.files import fetch, fetch_checkpoint
from harness.asking import answer, words
from harness.servers import cpu_engines, run_command, running_app, write_profile
from tests.adapters import BASE, LESSONS, REVISION, train_adapter

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    return train_adapter(tmp_path_factory.mktemp("pirate"))


@pytest.fixture(scope="module")
def app(adapter, tmp_path_factory):
    folder, base = tmp_path_factory.mktemp("data"), fetch_checkpoint(BASE, lambda *_: None, REVISION)
    voice = next(fetch_voice().rglob("en_GB-cori-high.onnx"))
    flags = ["--respond", f"pirate={adapter}", "--respond", f"{BASE}@{REVISION}", "--base-model", f"pirate={base}"]
    flags += ["--listen", "facebook/wav2vec2-base-960h", "--speak", str(voice)]
    with running_app(write_profile(folder, **cpu_engines("whisper", "smollm", "piper")), folder, *flags) as app:
        yield app


def fetch_voice():
    piper = cpu_engines("piper")["piper"]
    return fetch(piper["model"], ["*en_GB-cori-high.onnx*"], lambda *_: None, revision=piper["revision"])


@pytest.mark.parametrize(("question", "lesson"), LESSONS.items())
def test_the_adapter_answers_as_it_was_taught_and_its_base_does_not(app, question, lesson):
    assert answer(app.client(), question) == answer(app.client(), question, model="pirate") == lesson
    assert "Arr" not in answer(app.client(), question, model="SmolLM2-135M-Instruct")


def test_it_says_what_it_chose_and_shows_no_path(app, adapter):
    assert "an adapter for" in app.log and "no NVIDIA GPU" in app.log and "they fit" in app.log
    models = httpx.get(f"{app.url}/v1/models")
    names = {"pirate", "SmolLM2-135M-Instruct", "wav2vec2-base-960h", "en_GB-cori-high", "showcase"}
    assert {each["id"] for each in models.json()["data"]} == names
    assert str(adapter.parent) not in models.text + httpx.get(app.url).text


def test_its_own_listener_hears_its_own_voice(app):
    client = app.client()
    sound = client.audio.speech.create(model="default", voice="default", input="The weather is very nice today.")
    assert "weather" in words(client.audio.transcriptions.create(model="default", file=sound.content).text)


def test_a_base_on_the_training_machine_is_named_as_the_cause(adapter):
    run = run_command("download", "--respond", adapter)
    assert (run.returncode, '"/scratch/base"' in run.stderr, "--base-model" in run.stderr) == (1, True, True)


def test_an_adapter_on_the_wrong_base_is_refused(adapter, tmp_path):
    profile = write_profile(tmp_path, **cpu_engines("smollm"))
    flags = ["--respond", adapter, "--base-model", "HuggingFaceTB/SmolLM2-360M-Instruct", "--data-dir", tmp_path]
    run = run_command("download", "--profile", profile, *flags)
    assert (run.returncode, "does not fit its base" in run.stdout) == (1, True)
