import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from backend.errors import BadInput, Incompatible
from backend.gate.families import FAMILIES
from backend.gate.jobs import ListenJob
from backend.gate.listening import admit_listening, route_listening
from backend.media.audio import decode_audio
from backend.media.clip import Clip, decode_clip, make_clip
from backend.media.vad import FRAME
from harness.samples import RATE, encoded, example, noise, silence, sound_likeness, speech, wav_bytes

QUESTIONS = ("capital.flac", "sky.flac", "bridge.flac", "colour.flac")
LISTENERS = {"whisper": FAMILIES["whisper"].capabilities}
JOB = ListenJob("whisper", b"", None)
HUM = 0.3 * np.sin(np.arange(3 * RATE) * 2 * np.pi * 100 / RATE)


def refusal(data, max_seconds=600):
    with pytest.raises(BadInput) as caught:
        decode_clip(data, max_seconds)
    return caught.value


def sent_to_whisper(data):
    return [decode_audio(job.wav, 30) for _, job in admit_listening(decode_clip(data, 600), JOB, LISTENERS)]


def test_the_measure_of_likeness_tells_two_questions_apart():
    assert sound_likeness(speech("capital.flac"), speech("bridge.flac")) < 0.5


@pytest.mark.parametrize("sound", [silence(3), noise(3), noise(3, 0.001), HUM], ids=["mute", "loud", "faint", "hum"])
def test_silence_and_noise_are_not_speech(sound):
    # https://github.com/woheller69/whisperIME/issues/57
    error = refusal(wav_bytes(sound))
    assert error.code == "no_speech"
    assert "No speech was heard" in error.message


@pytest.mark.parametrize("name", QUESTIONS)
def test_quiet_speech_passes_and_is_brought_up(name):
    # https://github.com/woheller69/whisperIME/issues/57
    (piece,) = sent_to_whisper(wav_bytes(speech(name) / 300))
    assert sound_likeness(piece, speech(name)) > 0.98
    assert np.abs(piece).max() > 0.5


def test_a_question_after_35_seconds_of_silence_is_heard():
    # https://github.com/Blaizzy/mlx-vlm/issues/675
    (piece,) = sent_to_whisper(wav_bytes(np.concatenate([silence(35), speech()])))
    assert len(piece) < len(speech()) + RATE
    assert sound_likeness(piece, speech()) > 0.99


def test_a_question_after_30_seconds_of_talk_is_heard():
    # https://github.com/Blaizzy/mlx-vlm/issues/675
    talk = np.tile(speech("bridge.flac"), 30 * RATE // len(speech("bridge.flac")) + 1)
    pieces = sent_to_whisper(wav_bytes(np.concatenate([talk, speech("sky.flac")])))
    assert len(pieces) == 2
    assert sound_likeness(pieces[-1][-len(speech("sky.flac")) - RATE // 4 :], speech("sky.flac")) > 0.9


@pytest.mark.parametrize("window", [8, 30])
def test_long_audio_is_split_at_pauses_with_nothing_lost(window):
    clip = make_clip(np.concatenate([speech(name) for name in QUESTIONS * 8]))
    pieces = clip.pieces(window)
    assert len(pieces) > 2
    assert all(len(piece) <= window * RATE for piece in pieces)
    assert np.array_equal(np.trim_zeros(np.concatenate(pieces)), np.trim_zeros(clip.samples))
    for piece in pieces[:-1]:
        assert np.abs(piece[-FRAME:]).max() < 0.02


def test_the_quiet_end_of_a_clip_is_never_a_piece_of_its_own():
    # Speech that just fits the window, followed by silence that does not. Whisper would invent words for it.
    chances = np.array([1] * 926 + [0] * 40, np.float32)
    (piece,) = Clip(np.repeat(chances, FRAME), chances).pieces(30, 0.5)
    assert piece.sum() == 926 * FRAME


def test_a_long_pause_is_shortened():
    (piece,) = make_clip(np.concatenate([speech("sky.flac"), silence(60), speech("colour.flac")])).pieces(30)
    assert len(piece) < 7 * RATE
    assert sound_likeness(piece[: len(piece) // 2], speech("sky.flac")) > 0.95
    assert sound_likeness(piece[len(piece) // 2 :], speech("colour.flac")) > 0.95


def test_a_short_piece_is_padded_to_what_the_model_needs():
    (piece,) = make_clip(speech()).pieces(30, shortest_seconds=5)
    assert len(piece) == 5 * RATE


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        pytest.param("webm", "libopus", {"live": "1"}, id="chrome"),
        pytest.param("ogg", "libopus", {}, id="firefox"),
        pytest.param("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "500000"}, id="safari"),
        pytest.param("ipod", "aac", {}, id="voice-memo"),
        pytest.param("mp3", "libmp3lame", {}, id="mp3"),
    ],
)
def test_a_browsers_format_reaches_the_engine_as_mono_wav(tmp_path, container, codec, options):
    # https://github.com/vllm-project/vllm/issues/18385
    clip = decode_clip(encoded(speech(), container, codec, **options), 600)
    ((_, job),) = admit_listening(clip, JOB, LISTENERS)
    (tmp_path / "sent").write_bytes(job.wav)
    with soundfile.SoundFile(tmp_path / "sent") as sent:
        assert (sent.format, sent.channels, sent.samplerate) == ("WAV", 1, RATE)
        assert sound_likeness(sent.read(), speech()) > 0.9


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.9), (1, 0), (0, 1), (1, 1)], ids=str)
def test_stereo_keeps_its_speech_at_full_level(gains):
    # https://github.com/m-bain/whisperX/pull/750
    heard = decode_audio(wav_bytes(np.outer(speech(), gains)), 600)
    assert sound_likeness(heard, speech()) > 0.99
    assert np.abs(heard).max() == pytest.approx(np.abs(speech()).max(), rel=0.02)


def test_a_speaker_on_each_channel_is_heard():
    # https://github.com/m-bain/whisperX/pull/750
    left, right = speech("sky.flac"), speech("colour.flac") / 3
    channels = np.stack([np.pad(left, (0, len(right))), np.pad(right, (len(left), 0))], axis=1)
    heard = decode_audio(wav_bytes(channels), 600)
    assert sound_likeness(heard[: len(left)], left) > 0.99
    assert sound_likeness(heard[len(left) :], right) > 0.99


def test_samples_that_are_not_numbers_do_not_spoil_the_rest():
    spoilt = speech().copy()
    spoilt[[10, 20]] = np.nan, np.inf
    assert sound_likeness(decode_clip(wav_bytes(spoilt, subtype="FLOAT"), 600).samples, speech()) > 0.99


@pytest.mark.parametrize("whole", [wav_bytes(speech()), example("bridge.flac").read_bytes()], ids=["wav", "flac"])
def test_half_a_file_is_called_cut_off(whole):
    assert "cut off" in refusal(whole[: len(whole) // 2]).message


@pytest.mark.parametrize("data", [b"", b"Dear diary,\n" * 50, example("house.png").read_bytes()], ids=len)
def test_what_is_not_audio_is_refused(data):
    assert refusal(data).code == "bad_audio"


def test_a_clip_at_the_limit_passes_and_a_longer_one_does_not():
    assert len(decode_audio(wav_bytes(noise(10)), 10)) == 10 * RATE
    assert "longer than 10 seconds" in refusal(wav_bytes(noise(11)), 10).message


def test_a_small_file_of_many_minutes_is_refused_before_it_is_decoded(tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(20 * 60 * RATE, np.int16), RATE)
    data = (tmp_path / "long.flac").read_bytes()
    tracemalloc.start()
    try:
        error = refusal(data)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (error.code, "10 minutes" in error.message) == ("clip_too_long", True)
    assert peak_bytes < 4e6  # ten decoded minutes take 38 MB


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile private.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:3,\nfile:{folder}/private.mp3\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_does_not_open_the_file_that_it_names(tmp_path, monkeypatch, playlist):
    (tmp_path / "private.mp3").write_bytes(encoded(speech(), "mp3", "libmp3lame"))
    monkeypatch.chdir(tmp_path)
    assert refusal(playlist.format(folder=tmp_path).encode()).code == "bad_audio"


def test_a_language_goes_to_the_first_listener_that_knows_it():
    whisper = LISTENERS["whisper"]
    loaded = {"english": replace(whisper, languages=("en",)), "many": replace(whisper, languages=("en", "fr"))}
    assert [route_listening(loaded, language) for language in (None, "en", "fr")] == ["english", "english", "many"]
    with pytest.raises(BadInput, match='"de"'):
        route_listening(loaded, "de")
    with pytest.raises(Incompatible, match="Type instead") as refusal:
        route_listening({}, None)
    assert 'role "listen"' in refusal.value.advice
