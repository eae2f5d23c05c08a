"""Every file of ../shared/tools/make_variants.py gets the result in its expected.tsv."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from backend.errors import BadInput
from backend.media.clip import decode_clip
from backend.media.pictures import decode_picture
from harness import samples
from tests.programs import missing

SPEECH = np.concatenate([samples.speech("bridge.flac"), samples.speech("sky.flac")])

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """The files, by kind of media and expected result."""
    tool = samples.shared("tools/make_variants.py")
    if not shutil.which("ffmpeg"):
        missing("ffmpeg")
    folder = tmp_path_factory.mktemp("variants")
    (folder / "speech.wav").write_bytes(samples.wav_bytes(SPEECH))
    subprocess.run([sys.executable, tool, folder / "speech.wav", samples.example("house.png"), folder], check=True)
    files = {}
    for row in csv.DictReader((folder / "expected.tsv").read_text("utf-8").splitlines(), delimiter="\t"):
        files.setdefault((row["file"].partition("/")[0], row["expected"]), []).append(folder / row["file"])
    assert set(files) == {(kind, expected) for kind in ("audio", "images") for expected in ("same", "refuse")}
    return files


def test_each_sound_variant_gives_the_source_speech(variants, subtests):
    for path in variants["audio", "same"]:
        with subtests.test(path.name):
            (piece,) = decode_clip(path.read_bytes(), 600).pieces(30)
            assert samples.sound_likeness(piece, SPEECH) > 0.8
            assert np.abs(piece).max() > 0.5


def test_each_picture_variant_gives_the_source_picture(variants, subtests):
    for path in variants["images", "same"]:
        with subtests.test(path.name):
            seen = samples.as_seen(decode_picture(path.read_bytes(), 120))
            source = what_it_shows(path)
            assert seen.width / seen.height == pytest.approx(source.width / source.height, rel=0.01)
            assert samples.picture_difference(seen, source) < 3
            assert seen.width * seen.height < 5e6


def what_it_shows(path):
    if path.name == "long_screenshot.png":
        return Image.open(path)
    if path.stem.endswith("_on_clear"):
        lettering = Image.open(path)
        ground = Image.new("RGBA", lettering.size, "white" if path.stem.startswith("black") else "black")
        return Image.alpha_composite(ground, lettering)
    return samples.picture("house.png")


@pytest.mark.parametrize(("kind", "decode"), [("audio", decode_clip), ("images", decode_picture)])
def test_each_broken_variant_is_refused_with_its_reason(variants, subtests, kind, decode):
    reasons = {"truncated": "cut off", "empty": "empty", "video_no_sound": "no sound track", "1x1": "too small"}
    reasons |= dict.fromkeys(("silence", "noise", "50_ms"), "No speech was heard")
    for path in variants[kind, "refuse"]:
        with subtests.test(path.name), pytest.raises(BadInput, match=reasons.get(path.stem, r"\w+\. \w+")):
            decode(path.read_bytes(), 120)
