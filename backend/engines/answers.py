"""Parses tool calls and transcriptions, whose form differs between servers."""

import secrets
from typing import Any

from backend.events import CallDelta
from backend.media.segments import Segment, Transcription, join_words
from backend.text.languages import LANGUAGES


class CallReader:
    """Numbers the streamed tool calls of one reply. Some servers give them all one index, and some give no id."""

    def __init__(self) -> None:
        self._by_their_index: dict[object, CallDelta] = {}
        self.count = 0

    def read(self, piece: dict[str, Any]) -> CallDelta:
        function, known = piece.get("function") or {}, self._by_their_index.get(piece.get("index"))
        if known is None or (function.get("name") and piece.get("id") not in (None, "", known.id)):
            known = CallDelta(self.count, piece.get("id") or f"call_{secrets.token_hex(10)}", "", "")
            self.count += 1
        delta = CallDelta(
            known.index, known.id, known.name or function.get("name") or "", function.get("arguments") or ""
        )
        self._by_their_index[piece.get("index")] = delta
        return delta


def read_transcript(answer: dict[str, Any]) -> Transcription:
    """Parse a transcription response. The embedded worker sends timed words; other servers send timed segments."""
    words = [Segment(float(each["start"]), float(each["end"]), each["word"]) for each in answer.get("words") or ()]
    space = " " if " " in str(answer["text"]).strip() else ""  # some servers strip their segments
    given = [
        Segment(float(each["start"]), float(each["end"]), space + each["text"].strip())
        for each in answer.get("segments") or ()
    ]
    language = str(answer.get("language") or "").lower()
    code = next((code for code, name in LANGUAGES.items() if name.lower() == language), language)
    unheard = tuple(Segment(start, end, "") for start, end in answer.get("unheard") or ())
    segments, is_left = tuple(given or join_words(words)), answer.get("is_left") is True
    return Transcription(
        str(answer["text"]).strip(), code or None, segments, unheard, answer.get("confidence"), is_left
    )
