"""omnibooth watermark: says whether a recording has the watermark that cloned speech is given."""

from pathlib import Path

from backend.errors import BoothError, SetupError
from backend.helper.watermark import watermark_score
from backend.media.audio import SPEAK_RATE, decode_audio

_MAX_SECONDS, _PART_SECONDS = 3600, 10


def check_watermark(file: Path) -> bool:
    """Prints the score of its likeliest ten seconds, and returns whether that is over one half."""
    try:
        samples = decode_audio(file.read_bytes(), _MAX_SECONDS, SPEAK_RATE)
        part = _PART_SECONDS * SPEAK_RATE
        starts = {*range(0, len(samples) - part, part), max(0, len(samples) - part)}
        score = max(watermark_score(samples[at : at + part]) for at in starts)
    except (OSError, BoothError) as error:
        raise SetupError(f"{file} cannot be checked: {getattr(error, 'strerror', error)}") from error
    print(f"{file} has {'the' if score > 0.5 else 'no'} watermark (score {score:.2f}).")
    return score > 0.5
