"""Joined, damaged and many-tracked recordings; long, paged, animated and HDR pictures."""

import io
from dataclasses import replace

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from backend.config.showcase import load_showcase
from backend.engines.wire import chat_body
from backend.errors import BadInput, SetupError
from backend.gate.chat import admit_chat
from backend.gate.families import FAMILIES
from backend.gate.requests import ChatRequest, Message
from backend.media.clip import decode_clip
from backend.media.pictures import decode_picture
from harness.samples import (
    RATE,
    as_seen,
    encoded,
    example,
    picture,
    picture_bytes,
    picture_difference,
    silence,
    sound_likeness,
    speech,
)

FIRST, SECOND = speech("capital.flac"), speech("bridge.flac")
FORMS = [("mp3", "libmp3lame"), ("ogg", "libopus"), ("ogg", "flac"), ("wav", "pcm_s16le"), ("flac", "flac")]
FORMS += [("webm", "libopus"), ("ipod", "aac"), ("adts", "aac")]


@pytest.mark.parametrize("form", FORMS, ids="-".join)
def test_files_joined_end_to_end_are_heard_whole(form):
    # https://github.com/SYSTRAN/faster-whisper/issues/988
    joined = encoded(FIRST, *form) + encoded(SECOND, *form, rate=24_000)
    samples = decode_clip(joined, 600).samples
    assert len(samples) / RATE == pytest.approx((len(FIRST) + len(SECOND)) / RATE, abs=0.3)
    assert sound_likeness(samples[-len(SECOND) - RATE // 10 :], SECOND) > 0.8
    with pytest.raises(BadInput, match="longer than"):
        decode_clip(joined, len(SECOND) / RATE)


def test_an_mp4_whose_recorder_wrote_a_header_twice_is_heard_as_a_clean_one():
    mp4 = encoded(SECOND, "ipod", "aac")
    header = mp4[: int.from_bytes(mp4[:4], "big")]
    assert np.array_equal(decode_clip(header + mp4, 600).samples, decode_clip(mp4, 600).samples)


def test_padding_is_ignored_and_damage_is_skipped_with_a_note():
    mp3 = encoded(np.tile(SECOND, 2), "mp3", "libmp3lame")
    middle, seconds = len(mp3) // 2, 2 * len(SECOND) / RATE
    padded = decode_clip(mp3 + bytes(4096), 600)
    damaged = decode_clip(mp3[:middle] + bytes(700) + mp3[middle + 700 :], 600)
    assert [padded.seconds, damaged.seconds] == pytest.approx([seconds] * 2, abs=0.3)
    assert (padded.notes, "damaged at" in damaged.notes[0]) == ((), True)


@pytest.mark.parametrize(
    ("tracks", "default"), [((silence(3), SECOND), 1), ((silence(3), SECOND), 0), ((FIRST, SECOND), 1)]
)
def test_the_default_track_is_heard_or_else_the_one_with_speech(tracks, default):
    # https://github.com/thewh1teagle/vibe/issues/688
    with av.open(file := io.BytesIO(), "w", "matroska") as output:
        streams = [output.add_stream("flac", rate=RATE, layout="mono") for _ in tracks]
        streams[default].disposition = av.stream.Disposition.default
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.array(samples[None]), "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    clip = decode_clip(file.getvalue(), 600)
    assert sound_likeness(clip.samples, SECOND) > 0.99
    assert clip.notes == ("This file has 2 sound tracks. Only track 2 was heard.",)


def parts_sent(message, most_pictures=4):
    capabilities = replace(FAMILIES["vision"].capabilities, max_pictures=most_pictures)
    job = admit_chat(ChatRequest((message,)), "eyes", capabilities)
    return [part.get("text", "picture") for part in chat_body(job)["messages"][-1]["content"]], job.notes


def test_pages_become_pictures_and_those_past_the_limit_are_named():
    # https://github.com/docling-project/docling/issues/1903
    def paged(count):
        return decode_picture(
            picture_bytes(picture(), "TIFF", save_all=True, append_images=[picture()] * (count - 1)), 120
        )

    assert parts_sent(Message("user", "Read it.", (paged(2),))) == (["picture", "picture", "Read it."], ())
    assert "after page 2" in parts_sent(Message("user", "Read it.", (paged(3),)), most_pictures=2)[1][0]
    assert (paged(4).notes, "after page 4" in paged(5).notes[0]) == ((), True)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_an_animation_gives_its_first_frame_with_content(kind):
    blank = Image.new("RGB", picture().size, "white")
    decoded = decode_picture(picture_bytes(blank, kind, save_all=True, append_images=[picture()]), 120)
    assert picture_difference(as_seen(decoded), picture()) < 3 and "frame 2" in decoded.notes[0]


@pytest.mark.slow
def test_a_long_screenshot_and_an_hdr_photo_get_a_note_and_a_plain_picture_none():
    # https://github.com/anthropics/claude-code/issues/30603 and https://github.com/libvips/libvips/issues/3912
    assert "Crop it" in decode_picture(picture_bytes(picture().resize((1080, 20_000)), "PNG"), 120).notes[0]
    assert not decode_picture(picture_bytes(picture().resize((1080, 9000)), "PNG"), 120).notes  # OCR reads this one
    for curve, notes in ((16, 1), (18, 1), (13, 0)):
        pillow_heif.from_pillow(picture()).save(file := io.BytesIO(), transfer_characteristics=curve, color_primaries=9)
        assert sum("HDR" in note for note in decode_picture(file.getvalue(), 120).notes) == notes
    assert decode_picture(example("house.png").read_bytes(), 120).notes == ()


def test_a_large_picture_is_scaled_with_no_seams():
    large = picture().resize((4001, 3007))
    seen = as_seen(decode_picture(picture_bytes(large, "BMP"), 120))
    difference = np.abs(np.asarray(seen, float) - np.asarray(large.resize(seen.size, Image.Resampling.LANCZOS)))
    assert difference.mean(axis=(1, 2)).max() < 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('logo = "img\\top.png"', "backslash"),
        ("logo = 'img\\logo.png'", "backslash"),
        ('logo = "img\\logo.png"', "backslash"),
        ("title = “Acme”", "curly"),
        ('title\xa0= "Acme"', "no-break space"),
        ('logo = "words.png"', "words.png is not a picture"),
        ('examples = [{label = "A", picture = "words.png"}]', "words.png: This file cannot be read as a picture"),
        ('examples = [{label = "A", audio = "words.png"}]', "words.png: This file cannot be read as audio"),
    ],
)
def test_a_showcases_slip_is_named_with_its_line(tmp_path, line, cause):
    (tmp_path / "words.png").write_text("These are words.")
    (tmp_path / "showcase.toml").write_text(f"\n{line}\n")
    with pytest.raises(SetupError, match=f"line 2.*{cause}"):
        load_showcase(tmp_path / "showcase.toml")
