import io

import av
import numpy as np
import pytest
import soundfile

from backend.media.audio import SPEAK_RATE, decode_audio, resample
from backend.media.output import SYNTHETIC_TAG, from_pcm, speech_file, to_pcm, wav_header
from harness.samples import EXAMPLES, RATE, sound_likeness, speech

FILE_FORMATS = ("wav", "mp3", "flac", "opus", "aac")
TONE = np.sin(np.arange(SPEAK_RATE) * 2 * np.pi * 400 / SPEAK_RATE).astype(np.float32)
SPOKEN = resample(speech(), RATE, SPEAK_RATE)


def tags(data):
    with av.open(io.BytesIO(data)) as container:
        return [*container.metadata.values(), *container.streams.audio[0].metadata.values()]


def test_a_quiet_chunk_stays_quiet_beside_a_loud_one():
    # https://github.com/gradio-app/gradio/issues/2789
    quiet, loud = (np.frombuffer(to_pcm(level * TONE), "<i2") for level in (0.01, 0.8))
    assert quiet.max() == pytest.approx(0.01 * 32767, abs=1)
    assert loud.max() == pytest.approx(0.8 * 32767, abs=1)


def test_samples_past_full_scale_are_clipped_and_do_not_wrap():
    # https://github.com/gradio-app/gradio/issues/2789
    assert from_pcm(to_pcm(np.array([1.5, -1.5, 0], np.float32))).tolist() == [1, -1, 0]


@pytest.mark.parametrize("audio_format", FILE_FORMATS)
def test_every_format_keeps_the_levels(audio_format):
    # https://github.com/gradio-app/gradio/issues/2789
    file = speech_file(to_pcm(0.02 * TONE) + to_pcm(0.8 * TONE), audio_format)
    heard = decode_audio(file, 10, SPEAK_RATE)
    quiet, loud = (heard[round(start * SPEAK_RATE) :][: SPEAK_RATE // 2] for start in (0.25, 1.25))
    assert (quiet.std() / TONE.std(), loud.std() / TONE.std()) == pytest.approx((0.02, 0.8), rel=0.1)


@pytest.mark.parametrize("audio_format", FILE_FORMATS)
def test_every_format_holds_the_speech_and_says_that_it_is_synthetic(audio_format):
    file = speech_file(to_pcm(SPOKEN), audio_format)
    assert SYNTHETIC_TAG in tags(file)
    assert sound_likeness(decode_audio(file, 10, SPEAK_RATE), SPOKEN) > 0.9


def test_a_streamed_wav_plays_and_is_tagged_though_its_length_is_unknown():
    stream = wav_header(None) + to_pcm(SPOKEN)
    samples, rate = soundfile.read(io.BytesIO(stream))
    assert (len(samples), rate) == (len(SPOKEN), SPEAK_RATE)
    assert SYNTHETIC_TAG in tags(stream)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.flac")), ids=lambda path: path.name)
def test_the_spoken_examples_say_that_they_are_synthetic(path):
    assert SYNTHETIC_TAG in tags(path.read_bytes())
