"""A short text can have thousands of phonemes, and Piper's memory must not grow with them."""

import psutil
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.worker.piper import _phrases
from harness.asking import say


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
