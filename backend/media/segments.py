"""A transcript's timed segments, and subtitles made of them."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_ENDS_A_SENTENCE = re.compile(r"[.!?…。！？؟।][\"'”’)]*$")
_ENDS_A_CLAUSE = re.compile(r"[,;:，、；]$")
_PAUSE_SECONDS = 1
_MAX_SEGMENT_CHARACTERS = 84  # two lines of a subtitle


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str  # with the space before it, in a script that has spaces

    def later_by(self, seconds: float) -> "Segment":
        return Segment(self.start + seconds, self.end + seconds, self.text)


@dataclass(frozen=True)
class Transcription:
    text: str
    language: str | None = None
    segments: tuple[Segment, ...] = ()  # empty where times were not asked for, or not given
    unheard: tuple[Segment, ...] = ()  # speech whose words the listener could not make out
    confidence: float | None = None  # the mean log-probability of its tokens, which only our worker gives
    is_left: bool = False  # only its language was found, as the job asked


def join_words(words: Sequence[Segment]) -> list[Segment]:
    """Join timed words into segments, each ending with its sentence, at a pause, or before it outgrows a subtitle."""
    segments: list[Segment] = []
    for word in words:
        last = segments[-1] if segments else None
        if (
            last is None
            or _ENDS_A_SENTENCE.search(last.text)
            or word.start - last.end > _PAUSE_SECONDS
            or len(last.text + word.text) > _MAX_SEGMENT_CHARACTERS
            or (len(last.text) > _MAX_SEGMENT_CHARACTERS * 2 // 3 and _ENDS_A_CLAUSE.search(last.text))
        ):
            segments.append(word)
        else:
            segments[-1] = Segment(last.start, word.end, last.text + word.text)
    return segments


def subtitles(segments: Sequence[Segment], kind: Literal["srt", "vtt"]) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        stamp = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        return stamp.replace(".", ",") if kind == "srt" else stamp

    cues = ["WEBVTT\n\n"] if kind == "vtt" else []
    for number, segment in enumerate(segments, 1):
        text = " ".join(segment.text.split())
        # Players take "<" and "-->" for markup, and only WebVTT has escapes.
        text = html.escape(text, quote=False) if kind == "vtt" else text.replace("<", "‹").replace("-->", "→")
        cues.append(f"{number}\n" * (kind == "srt") + f"{clock(segment.start)} --> {clock(segment.end)}\n{text}\n\n")
    return "".join(cues)
