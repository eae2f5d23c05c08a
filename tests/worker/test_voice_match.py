"""The voice match with the real Kokoro. Its references are spoken by Piper: john is low, ljspeech is high."""

import hashlib
import os
import re
from functools import cache

import numpy as np
import pytest
from piper import PiperVoice, SynthesisConfig
from scipy.signal import lfilter, sawtooth

from backend.config.profile import EngineSpec, load_profile
from backend.errors import BadInput, SetupError
from backend.events import Progress
from backend.hub import packages
from backend.hub.files import fetch
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, resample
from backend.media.data_urls import to_data_url
from backend.media.output import to_wav
from backend.worker.loading import load_model
from backend.worker.requests import ListenBody, SpeechBody
from backend.worker.runner import Work
from backend.worker.voice_match.alignment import warp
from backend.worker.voice_match.fits import Fits, Reference
from backend.worker.voice_match.packs import PACK_SHAPE, PRESETS, gather_packs
from backend.worker.voice_match.phonemes import phrases_of
from backend.worker.voice_match.pitch import track_pitch
from harness.samples import noise, silence

pytestmark = pytest.mark.slow
ENGINES = load_profile("cpu").engines
_MODEL, _REVISION = ENGINES["clone"].fallback.split("@")
KOKORO = EngineSpec(role="speak", kind="embedded", model=_MODEL, revision=_REVISION)
# It breaks off in mid-sentence, which is what makes other cloners leak its words.
PASSAGE = "Seven yellow giraffes wandered through the village, looking for bananas and purple"
LOW, HIGH = "john", "ljspeech"


def quietly(*_):
    pass


@cache
def recording(name):
    model, spec = f"en_US-{name}-medium.onnx", ENGINES["piper"]
    voice = PiperVoice.load(next(fetch(spec.model, [f"*{model}*"], quietly, revision=spec.revision).rglob(model)))
    (chunk,) = voice.synthesize(PASSAGE, SynthesisConfig(noise_scale=0, noise_w_scale=0, volume=0.5))
    return resample(chunk.audio_float_array, voice.config.sample_rate, SPEAK_RATE)


def asking(text, samples, ref_text=PASSAGE, **more):
    ref_audio = to_data_url(to_wav(samples, SPEAK_RATE), "audio/wav")
    return SpeechBody(input=text, task_type="Base", ref_audio=ref_audio, ref_text=ref_text, **more)


def sound_of(pieces):
    return np.concatenate([piece for piece in pieces if isinstance(piece, np.ndarray)])


def usual_pitch(sound):
    pitch = track_pitch(resample(sound, SPEAK_RATE, LISTEN_RATE))
    return np.median(pitch[pitch > 0])


@pytest.fixture(scope="module")
def fits_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def matcher(fits_dir):
    return load_model(KOKORO, fits_dir, quietly)


@pytest.fixture(scope="module")
def first_replies(matcher):
    """What two new voices get when they ask at the same moment."""
    replies = {LOW: [], HIGH: []}
    works = [
        Work(matcher.prepare(asking("We are all going home now.", recording(name))), replies[name].append)
        for name in replies
    ]
    while active := [work for work in works if not work.over]:
        matcher.step(active)
    return replies


@pytest.fixture(scope="module")
def words_in():
    whisper = load_model(ENGINES["whisper"], None, quietly)

    def transcribe(sound):
        (heard,) = whisper.transcribe([whisper.prepare(ListenBody(resample(sound, SPEAK_RATE, LISTEN_RATE), "en"))])
        return re.findall(r"\w+", heard.text.lower())

    return transcribe


def test_simultaneous_requests_each_match_their_own_reference(first_replies):
    # https://github.com/vllm-project/vllm-omni/issues/4370
    low, high = usual_pitch(recording(LOW)), usual_pitch(recording(HIGH))
    low_reply, high_reply = (usual_pitch(sound_of(first_replies[name])) for name in (LOW, HIGH))
    assert high > 1.3 * low
    assert low / 1.3 < low_reply < np.sqrt(low * high) < high_reply < high * 1.3


def test_learning_shows_progress_and_happens_once(matcher, first_replies):
    fractions = [piece.fraction for piece in first_replies[LOW] if isinstance(piece, Progress)]
    assert len(fractions) >= 5 and fractions == sorted(fractions) and fractions[-1] < 1
    assert not isinstance(next(matcher.speak(asking("Hello.", recording(LOW)))), Progress)


def test_the_voice_follows_the_audio_and_not_its_label(matcher, first_replies):
    # https://github.com/vllm-project/vllm-omni/issues/6970
    low, high = (sound_of(matcher.speak(asking("Good morning.", recording(n), voice="me"))) for n in (LOW, HIGH))
    assert usual_pitch(high) > 1.15 * usual_pitch(low)


@pytest.mark.parametrize("text", ["Yes.", "7"])
def test_very_short_text_stays_short(matcher, first_replies, text):
    # https://github.com/resemble-ai/chatterbox/issues/97
    sound = sound_of(matcher.speak(asking(text, recording(LOW))))
    assert 0.3 < len(sound) / SPEAK_RATE < 1.6
    assert 0.02 < sound.std() < 0.1


def test_no_word_of_the_reference_is_spoken(matcher, first_replies, words_in):
    # https://github.com/QwenLM/Qwen3-TTS/issues/341
    words = words_in(sound_of(matcher.speak(asking("Please open your window before dinner.", recording(HIGH)))))
    assert {"open", "window", "dinner"} <= set(words)
    assert len(words) <= 7 and not set(words) & set(re.findall(r"\w{4,}", PASSAGE.lower()))


@pytest.mark.parametrize("text", ["one more thing and " * 60 + "pineapple", "so, " * 200 + "pineapple", "ba" * 400])
def test_text_beyond_kokoros_limit_is_split_and_none_is_lost(text):
    # https://github.com/resemble-ai/chatterbox/issues/424
    whole, phrases = phrases_of(text, 10_000), phrases_of(text, 120)
    assert len(phrases) > 1 and max(map(len, phrases)) <= 120
    assert "".join(phrases).replace(" ", "") == "".join(whole).replace(" ", "")


def test_speed_is_honoured(matcher, first_replies):
    usual, quick = (
        sound_of(matcher.speak(asking("That is a long way off", recording(HIGH), speed=speed))) for speed in (1, 1.6)
    )
    assert len(quick) < 0.8 * len(usual)


@pytest.mark.parametrize(
    ("samples", "ref_text", "cause"),
    [
        (lambda: lfilter([1], [1, -1.7, 0.8], noise(6, 0.01)), PASSAGE, "whispered"),
        (lambda: silence(6), PASSAGE, "silent"),
        (lambda: recording(LOW)[:5000], PASSAGE, "too short"),
        (lambda: recording(LOW), "... !", "no words"),
        (lambda: recording(LOW), PASSAGE * 10, "too long"),
    ],
    ids=["whisper", "silence", "a moment", "no phonemes", "another text"],
)
def test_an_unusable_reference_is_refused_with_its_cause(matcher, fits_dir, samples, ref_text, cause):
    before = set(fits_dir.iterdir())
    with pytest.raises(BadInput, match=cause):
        list(matcher.speak(asking("Hello.", samples(), ref_text)))
    assert set(fits_dir.iterdir()) == before


@pytest.mark.parametrize("hertz", [65, 110, 220, 400])
def test_pitch_is_found_in_the_right_octave(hertz):
    buzz = 0.3 * sawtooth(2 * np.pi * hertz * np.arange(LISTEN_RATE) / LISTEN_RATE) + noise(1, 0.03)
    assert track_pitch(buzz)[5:-5] == pytest.approx(hertz, rel=0.03)


def test_warping_pairs_a_sequence_with_its_stretched_copy():
    plain, stretched = np.arange(5), np.array([0, 0, 1, 2, 2, 2, 3, 4])
    distances = np.abs(plain[:, None] - stretched)
    assert [list(side) for side in warp(distances)] == [list(stretched), list(range(8))]
    assert [list(side) for side in warp(distances.T)] == [list(range(8)), list(stretched)]


class TestFits:
    reference = Reference(b"a recording", "its words")
    prefix = hashlib.sha256(reference.wav).hexdigest()

    @pytest.fixture(autouse=True)
    def _counting_fits(self, tmp_path):
        self.folder, self.begun = tmp_path, 0
        self.fits = Fits(tmp_path, "a method", self.learn)

    def learn(self, reference):
        self.begun += 1
        yield from (Progress("Learning", fraction) for fraction in (0, 0.3, 0.6))
        return {"text": np.array(reference.text), "numbers": np.arange(1000)}

    def finished(self, fitting):
        try:
            while True:
                next(fitting)
        except StopIteration as end:
            return end.value

    def test_a_fit_outlives_the_worker_and_is_touched_by_use(self):
        self.finished(self.fits.get(self.reference))
        (file,) = self.folder.iterdir()
        os.utime(file, (0, 0))
        assert self.finished(Fits(self.folder, "a method", self.learn).get(self.reference))["text"] == "its words"
        assert self.begun == 1 and file.name.startswith(self.prefix) and file.stat().st_mtime > 0

    def test_other_words_make_another_fit(self):
        self.finished(self.fits.get(self.reference))
        assert self.finished(self.fits.get(Reference(self.reference.wav, "others")))["text"] == "others"

    def test_concurrent_and_cancelled_requests_share_one_fit(self):
        cancelled, second, third = (self.fits.get(self.reference) for _ in range(3))
        next(cancelled)
        cancelled.close()
        assert [next(second).fraction, next(third).fraction] == [0.3, 0.6]
        assert self.finished(second)["text"] == self.finished(third)["text"] == "its words"
        assert self.begun == 1

    @pytest.mark.parametrize(
        "spoil",
        [
            lambda file: file.unlink(),
            lambda file: file.write_bytes(b""),
            lambda file: file.write_bytes(file.read_bytes()[:3000]),
            lambda file: file.write_bytes(file.read_bytes().replace(b"\x07\0\0", b"\x08\0\0")),
        ],
        ids=["removed", "emptied", "cut off", "altered"],
    )
    def test_a_lost_or_damaged_fit_is_learned_again(self, spoil):
        self.finished(self.fits.get(self.reference))
        spoil(*self.folder.iterdir())
        for _ in range(2):
            assert self.finished(self.fits.get(self.reference))["numbers"][7] == 7
        assert self.begun == 2

    def test_a_voice_removed_while_it_is_learned_leaves_nothing(self):
        fitting = self.fits.get(self.reference)
        next(fitting)
        for file in self.folder.glob(f"{self.prefix}*"):
            file.unlink()
        self.fits.forget_abandoned()
        assert self.finished(fitting)["text"] == "its words"
        assert not list(self.folder.iterdir())


def test_without_the_hub_or_npm_voice_packs_come_from_the_named_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(packages.shutil, "which", lambda _: None)
    (tmp_path / "model").mkdir()
    spec = KOKORO.model_copy(update={"model": str(tmp_path / "model"), "voice_packs": str(tmp_path)})
    with pytest.raises(SetupError, match=r'af_alloy\.bin is missing.*npm is not installed.*"voice_packs"'):
        gather_packs(spec, tmp_path, quietly)
    for name in PRESETS:
        np.ones(PACK_SHAPE, "<f4").tofile(tmp_path / f"{name}.bin")
    gather_packs(spec, tmp_path, quietly)
    assert np.load(tmp_path / "packs.npy").shape == (len(PRESETS), *PACK_SHAPE)


def test_voice_packs_need_no_npm_where_the_models_repository_has_them(tmp_path, monkeypatch):
    monkeypatch.setattr(packages.shutil, "which", lambda _: None)
    (tmp_path / "voices").mkdir()
    for name in PRESETS:
        np.ones(PACK_SHAPE, "<f4").tofile(tmp_path / "voices" / f"{name}.bin")
    gather_packs(KOKORO.model_copy(update={"model": str(tmp_path)}), tmp_path, quietly)
    assert (tmp_path / "source.txt").read_text() == str(tmp_path)
