"""Decodes audio files to mono samples. The format is detected from the content, never from a name."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise

import av
import numpy as np
import soxr
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from backend.errors import BadInput

Samples = NDArray[np.float32]

LISTEN_RATE = 16_000
SPEAK_RATE = 24_000

# FFmpeg also reads playlists, which would let an upload name files and addresses to open.
_OPEN_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ogg,matroska,mov,amr,asf,avi,mpeg,mpegts,flv,ac3,wv",
    "protocol_whitelist": "none",
}
# Formats whose header states the length exactly, so that a shortfall means a truncated file.
_EXACT_LENGTH = ("flac", "aiff", "mov")
_SIGNATURES = [
    re.compile(signature, re.DOTALL)
    for signature in (
        rb"OggS\0\x02",
        rb"RIFF....WAVE",
        rb"fLaC[\0\x80]\0\0\x22",
        rb"\x1aE\xdf\xa3.{0,40}webm",
        rb"\0\0\0.ftyp",
    )
]
_MAX_JOINED_FILES = 200
_MAX_BOXES = 10_000
_MAX_DAMAGED_SHARE = 0.2  # of its packets
_BYTES_PER_SECOND = 600_000
_CUT_OFF = "This recording is cut off: its end is missing. Copy or record it again."


@dataclass(frozen=True)
class Recording:
    samples: Samples
    notes: tuple[str, ...]  # on what was left out
    tracks: int


def decode_audio(data: bytes, max_seconds: float, rate: int = LISTEN_RATE) -> Samples:
    return read_recording(data, max_seconds, rate).samples


def read_recording(data: bytes, max_seconds: float, rate: int = LISTEN_RATE, track: int = 0) -> Recording:
    """Decode everything that a player would play, including concatenated files. Track 0 is the file's default."""
    check_audio(data, max_seconds, track)
    mixes, notes, tracks, seconds = [], [], 1, 0.0
    for part in _joined_files(data):
        with _opened(part, track) as (container, stream):
            channels, skipped = _decode(container, stream, max_seconds, seconds, rate)
            stated, tracks = float((stream.duration or 0) * (stream.time_base or 0)), len(container.streams.audio)
            if container.format.name.startswith(_EXACT_LENGTH) and channels.shape[1] / rate < 0.9 * stated - 0.5:
                raise BadInput(_CUT_OFF, code="bad_audio")
            notes += [f"This file has {tracks} sound tracks. Only track {_number(container, stream)} was heard."] * (
                tracks > 1
            )
        notes += (
            [f"This recording is damaged at {skipped[0]:.0f} s. What could not be read was skipped."] if skipped else []
        )
        seconds += channels.shape[1] / rate
        mixes += [_mix(np.nan_to_num(channels, copy=False, posinf=0, neginf=0))] if channels.size else []
    if not mixes:
        raise BadInput("The audio file holds no sound. Record again or choose another file.", code="bad_audio")
    return Recording(np.concatenate(mixes) if mixes[1:] else mixes[0], tuple(notes[:2]), tracks)


def check_audio(data: bytes, max_seconds: float = math.inf, track: int = 0) -> float:
    """Validate a file and return its seconds, by demuxing only. That is far quicker and catches most bad files."""
    if not data:
        raise BadInput("The audio file is empty. Record again or choose another file.", code="bad_audio")
    seconds = 0.0
    for part in _joined_files(data):
        if _is_cut_off_wav(part):
            raise BadInput(_CUT_OFF, code="bad_audio")
        with _opened(part, track) as (container, stream), suppress(av.FFmpegError):  # decoding judges the damage
            for packet in container.demux(stream):
                seconds += float((packet.duration or 0) * (packet.time_base or 0))
                _check_length(seconds, max_seconds)
    return seconds


def decoding_bytes(data: bytes, max_seconds: float) -> int:
    """Estimate the peak memory needed to make a clip or a voice reference of this file."""
    return int(_BYTES_PER_SECOND * (check_audio(data, max_seconds) or max_seconds))


def resample(samples: Samples, source_rate: int, target_rate: int) -> Samples:
    return samples if source_rate == target_rate else soxr.resample(samples, source_rate, target_rate)


def _joined_files(data: bytes) -> list[bytes]:
    """Split concatenated files, as recorders and `cat` make them. FFmpeg would read only the first."""
    data = _without_repeated_boxes(data) if data[4:8] == b"ftyp" else data
    signature = next((each for each in _SIGNATURES if each.match(data)), None)
    starts = [found.start() for found in islice(signature.finditer(data), _MAX_JOINED_FILES + 1)] if signature else [0]
    if len(starts) > _MAX_JOINED_FILES:
        raise BadInput(f"This is over {_MAX_JOINED_FILES} files joined together. Export it as one.", code="bad_audio")
    # An Ogg file with several tracks opens with a first page for each.
    starts = [at for before, at in pairwise([-1, *starts]) if not (at and data.rfind(b"OggS", 0, at) == before)]
    return [data[start:end] for start, end in pairwise([*starts, len(data)])]


def _without_repeated_boxes(mp4: bytes) -> bytes:
    """Drop repeated MP4 boxes. WebKitGTK's recorder writes some headers twice, and FFmpeg then reads them as audio."""
    boxes, at = [b""], 0
    while 8 <= (size := int.from_bytes(mp4[at : at + 4], "big")) <= len(mp4) - at and len(boxes) < _MAX_BOXES:
        box, at = mp4[at : at + size], at + size
        boxes.append(b"" if box == boxes[-1] else box)
    return b"".join([*boxes, mp4[at:]]) if b"" in boxes[1:] else mp4


@contextmanager
def _opened(data: bytes, track: int) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    # FFmpeg would search seconds of a WAV's samples for another codec hidden in them, which takes longer than decoding.
    options = _OPEN_OPTIONS | ({"max_probe_packets": "1"} if data.startswith(b"RIFF") and b"WAVE" in data[:12] else {})
    try:
        with av.open(io.BytesIO(data), "r", options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise BadInput("This file has no sound track. Choose one with speech in it.", code="bad_audio")
            streams = sorted(container.streams.audio, key=lambda each: not each.disposition & Disposition.default)
            yield container, streams[min(track, len(streams) - 1)]
    except (av.FFmpegError, ValueError, OSError) as error:
        raise BadInput(
            "This file cannot be read as audio: it is damaged, cut off or of another kind. "
            "Try WAV, MP3, M4A, OGG, FLAC or WebM.",
            code="bad_audio",
        ) from error


def _number(container: InputContainer, stream: av.AudioStream) -> int:
    return 1 + container.streams.audio.index(stream)


def _decode(
    container: InputContainer, stream: av.AudioStream, max_seconds: float, seconds: float, rate: int
) -> tuple[Samples, list[float]]:
    """Decode to one or two channels at `rate`, with the times of damaged packets. Headers can lie, so check length."""
    layout = "mono" if stream.channels == 1 else "stereo"
    blocks, skipped, count = [np.zeros((1 if layout == "mono" else 2, 0), np.float32)], [], 0
    resampler, source = av.AudioResampler("fltp", layout, rate), None

    def convert(frame: av.AudioFrame | None) -> None:
        blocks.extend(np.array(out.to_ndarray(), np.float32) for out in resampler.resample(frame))

    for frame in _frames(container, stream):
        count += 1
        if frame is None:
            skipped.append(seconds)
            if len(skipped) > _MAX_DAMAGED_SHARE * count + 50:
                break
            continue
        seconds += frame.samples / frame.sample_rate
        _check_length(seconds, max_seconds)
        shape = (frame.format.name, frame.layout.name, frame.sample_rate)
        if source not in (None, shape):  # joined recordings change format midway
            convert(None)
            resampler = av.AudioResampler("fltp", layout, rate)
        source, frame.pts = shape, None
        convert(frame)
    if len(skipped) > _MAX_DAMAGED_SHARE * count:
        raise ValueError("too much of it is damaged")
    convert(None)
    return np.concatenate(blocks, axis=1), skipped


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame | None]:
    """Yield the decoded frames, and None for each packet that cannot be read."""
    try:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                yield from [None] * bool(bytes(packet).strip(b"\0"))  # padding is no damage
    except av.FFmpegError:
        yield None


def _check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds + 0.5:  # encoders pad a little
        limit = f"{max_seconds / 60:g} minutes" if max_seconds >= 120 else f"{max_seconds:g} seconds"
        raise BadInput(f"This recording is longer than {limit}. Send it in shorter parts.", code="clip_too_long")


def _mix(channels: Samples) -> Samples:
    channels -= channels.mean(axis=1, keepdims=True)
    if len(channels) == 1:
        return np.asarray(channels[0])
    # Channels in opposite phase would cancel. Keeping only the stronger would lose a speaker who is on the other.
    left, right = channels
    mix: Samples = left - right if left @ right < 0 else left + right
    if peak := np.abs(mix).max():
        mix *= max(channels.max(), -channels.min()) / peak  # halving it would be wrong for a dead channel
    return mix


def _is_cut_off_wav(data: bytes) -> bool:
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        return False
    at = 12
    for _ in range(64):
        name, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8
        if name == b"data":
            # A recorder that cannot seek leaves a huge placeholder size here.
            return size < 0x7FFF0000 and len(data) - at < 0.99 * size
        at += size + size % 2
    return False
