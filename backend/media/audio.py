"""Decodes audio files to mono samples. The format is detected from the content, never from a name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import av
import numpy as np
import soxr
from av.container import InputContainer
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
# Formats whose header states the length exactly, so that a shortfall means a broken-off copy.
_EXACT_LENGTH = ("flac", "aiff", "mov")
_CUT_OFF = "This recording is cut off: its end is missing. Copy or record it again."


def decode_audio(data: bytes, max_seconds: float, rate: int = LISTEN_RATE) -> Samples:
    if not data:
        raise BadInput("The audio file is empty. Record again or choose another file.", code="bad_audio")
    if _is_cut_off_wav(data):
        raise BadInput(_CUT_OFF, code="bad_audio")
    # Adding up the packets is far quicker than decoding them, and refuses most long files at once.
    with _opened(data) as container:
        seconds = 0.0
        for packet in container.demux(audio=0):
            seconds += float((packet.duration or 0) * (packet.time_base or 0))
            _check_length(seconds, max_seconds)
    with _opened(data) as container:
        channels = _decode(container, max_seconds, rate)
        stream = container.streams.audio[0]
        stated = float((stream.duration or 0) * (stream.time_base or 0))
        if container.format.name.startswith(_EXACT_LENGTH) and channels.shape[1] / rate < 0.9 * stated - 0.5:
            raise BadInput(_CUT_OFF, code="bad_audio")
    if not channels.size:
        raise BadInput("The audio file holds no sound. Record again or choose another file.", code="bad_audio")
    return _mix(np.nan_to_num(channels, copy=False, posinf=0, neginf=0))


def resample(samples: Samples, source_rate: int, target_rate: int) -> Samples:
    return samples if source_rate == target_rate else soxr.resample(samples, source_rate, target_rate)


@contextmanager
def _opened(data: bytes) -> Iterator[InputContainer]:
    try:
        with av.open(io.BytesIO(data), "r", options=_OPEN_OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise BadInput("This file has no sound track. Choose one with speech in it.", code="bad_audio")
            yield container
    except (av.FFmpegError, ValueError, OSError) as error:
        raise BadInput(
            "This file cannot be read as audio: it is damaged, cut off or of another kind. "
            "Try WAV, MP3, M4A, OGG, FLAC or WebM.",
            code="bad_audio",
        ) from error


def _decode(container: InputContainer, max_seconds: float, rate: int) -> Samples:
    """Decode to one or two channels at `rate`, checking the length on the way because headers can lie."""
    layout = "mono" if container.streams.audio[0].channels == 1 else "stereo"
    blocks = [np.zeros((1 if layout == "mono" else 2, 0), np.float32)]
    resampler, source, seconds = av.AudioResampler("fltp", layout, rate), None, 0.0

    def convert(frame: av.AudioFrame | None) -> None:
        blocks.extend(np.array(out.to_ndarray(), np.float32) for out in resampler.resample(frame))

    for frame in container.decode(audio=0):
        seconds += frame.samples / frame.sample_rate
        _check_length(seconds, max_seconds)
        shape = (frame.format.name, frame.layout.name, frame.sample_rate)
        if source not in (None, shape):  # joined recordings change format midway
            convert(None)
            resampler = av.AudioResampler("fltp", layout, rate)
        source, frame.pts = shape, None
        convert(frame)
    convert(None)
    return np.concatenate(blocks, axis=1)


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
            # A recorder that cannot seek leaves a huge number here.
            return size < 0x7FFF0000 and len(data) - at < 0.99 * size
        at += size + size % 2
    return False
