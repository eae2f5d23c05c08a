"""Piper: its memory on long texts, lone words, and the voices that it fetches on demand."""

import json

import httpx
import openai
import psutil
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.config.profile import load_profile
from backend.hub.files import fetch
from backend.worker.piper import _phrases
from harness.asking import say
from harness.page_client import page_status
from harness.servers import cpu_engines, running_app, wait_until, write_profile
from tests.hubs import hub_with


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*"aəs ,.", "zh", "ang"]), max_size=400), st.integers(35, 140))
def test_phrases_are_bounded_and_keep_every_phoneme_but_the_spaces_between_them(phonemes, longest):
    phrases = list(_phrases(phonemes, longest))
    assert all(0 < len(phrase) <= longest for phrase in phrases)
    assert [each for phrase in phrases for each in phrase if each != " "] == [each for each in phonemes if each != " "]


@pytest.mark.slow
def test_a_long_number_and_slow_speech_are_read_whole_in_bounded_memory(cpu_app, client, tmp_path):
    piper = psutil.Process(cpu_app.engine_process("piper").pid)
    before = piper.memory_info().rss
    for voice, text, speed in (("john", ",".join(["777"] * 30), 1), ("ljspeech", "A slow old tortoise. " * 6, 0.25)):
        (tmp_path / "said.wav").write_bytes(say(client, text, voice, speed=speed))
        assert soundfile.info(tmp_path / "said.wav").duration > 20
    assert piper.memory_info().rss - before < 200 * 2**20


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
def test_a_text_is_read_the_same_way_whatever_was_read_before(client, voice):
    first, other, again = (say(client, text, voice, "pcm") for text in ("Good morning.", "Hello.", "Good morning."))
    assert first == again != other


@pytest.mark.parametrize("heading", ["Engine", "Energy", "Error codes"])
def test_a_lone_heading_is_said_once(client, heading):
    assert len(say(client, f"## {heading}\n", "john", "pcm")) / 48_000 < 1.9  # babbling, it took 2 to 6 s


@pytest.mark.slow
def test_a_voice_is_fetched_only_when_its_language_is_listed_or_first_needed(tmp_path):
    """The Hub stands in, and serves an English voice's weights under each name."""
    spec = load_profile("cpu").engines["piper"]
    folder = fetch(spec.model, ["*en_US-john-medium.onnx*"], lambda *_: None, revision=spec.revision)
    weights, files = next(folder.rglob("en_US-john-medium.onnx")), {}
    for name in ("en_US-john-medium", "es_ES-davefx-medium", "de_DE-thorsten-medium", "it_IT-serena-medium"):
        config = json.loads(weights.with_suffix(".onnx.json").read_bytes()) | {"espeak": {"voice": name[:2]}}
        (tmp_path / name).write_text(json.dumps(config))
        files |= {f"{name}.onnx": weights, f"{name}.onnx.json": tmp_path / name}
    files["de/de_DE/thorsten/medium/MODEL_CARD"] = tmp_path / name
    (showcase := tmp_path / "show.toml").write_text('languages = ["en", "de"]')
    profile = write_profile(tmp_path, **cpu_engines("piper"))
    with (
        hub_with(tmp_path / "hub", spec.model, files) as (variables, downloads),
        running_app(profile, tmp_path / "data", "--showcase", showcase, env=variables) as app,
    ):

        def voices():
            return httpx.get(f"{app.url}/v1/audio/voices").text

        wait_until(lambda: "thorsten" in voices())
        assert "davefx" not in str(downloads) and "thorsten/medium/MODEL_CARD" in str(downloads)
        assert say(app.client(), "Buenos días, el tren de Madrid sale a las nueve de la mañana.")
        assert "davefx" in voices() and "serena" not in str(downloads)
        with pytest.raises(openai.BadRequestError, match="looks like French"):
            say(app.client(), "Nous allons à la gare la semaine prochaine, avec les enfants.")
        assert "CC BY" not in page_status(app.url)
        assert say(app.client(), "Buongiorno, il treno per Roma parte alle nove del mattino.", language="it")
        assert "serena-synthetic" in page_status(app.url)
