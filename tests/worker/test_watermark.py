"""The watermark of cloned speech, on Perth's real weights."""

import numpy as np
import pytest

from backend.commands.watermark import check_watermark
from backend.helper.watermark import Watermarker, watermark_score
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.output import from_pcm, speech_file, to_pcm
from harness.asking import say
from harness.samples import example
from tests.fakes import app_with, fake_cloner, fake_speaker

SPEECH = to_pcm(decode_audio(example("bridge.flac").read_bytes(), 30, SPEAK_RATE))


@pytest.mark.parametrize("piece", [10**6, 24_001, 3840], ids=["whole", "odd halves of a second", "80 ms"])
@pytest.mark.parametrize("kind", ["wav", "mp3"])
def test_it_is_found_however_the_speech_was_streamed_and_saved(piece, kind):
    watermarker = Watermarker()
    marked = b"".join(watermarker.mark(SPEECH[at : at + piece]) for at in range(0, len(SPEECH), piece))
    assert len(marked) == len(SPEECH)
    assert np.std(from_pcm(marked) - from_pcm(SPEECH)) < 0.35 * np.std(from_pcm(SPEECH))
    plain, found = (watermark_score(decode_audio(speech_file(each, kind), 30, SPEAK_RATE)) for each in (SPEECH, marked))
    assert plain < 0.5 < found


def test_only_a_cloned_voice_has_it(tmp_path):
    engines = {"presets": fake_speaker(lambda _: [SPEECH]), "clone": fake_cloner()}
    engines["clone"].script = lambda _: [SPEECH]
    with app_with(tmp_path, engines) as app:
        for voice, has_it in (("anna", False), ("ada", True)):
            (file := tmp_path / "said.wav").write_bytes(
                say(app.client(), "Tell me about the Golden Gate Bridge.", voice)
            )
            assert check_watermark(file) == has_it
