"""Maps the Realtime settings that the booth lacks to the nearest that it has, and says what it changed."""

from typing import Any

Json = dict[str, Any]

_MAY_BE_NULL = ("instructions", "transcription", "turn_detection", "language")
_READ_ONLY_KEYS = ("object", "id", "expires_at")  # in a session that is sent back as it came
_LEFT_OUT = {
    "tracing": "Nothing is traced.",
    "reasoning": "The model answers without reasoning first.",
    "truncation": "Old turns are left out once they no longer fit the model.",
    "noise_reduction": "The sound is heard as it comes, with no noise reduction.",
}
_NOT_FOR_THE_LISTENER = ("prompt", "keywords", "delay", "languages")


def in_our_terms(changes: Json) -> tuple[Json, list[str]]:
    notes: list[str] = []
    ours = _kept({name: value for name, value in changes.items() if name not in _READ_ONLY_KEYS}, notes)
    if ours.get("include") == []:
        del ours["include"]
    audio = ours.get("audio")
    heard = audio.get("input") if isinstance(audio, dict) else None
    if isinstance(heard, dict) and isinstance(transcription := heard.get("transcription"), dict):
        heard["transcription"] = _for_the_listener(transcription, notes)
    return ours, notes


def _kept(settings: Json, notes: list[str], depth: int = 0) -> Json:
    """Drops null values, which clients send for settings that they leave unchanged."""
    notes += [note for name, note in _LEFT_OUT.items() if settings.get(name) is not None]
    return {
        name: _kept(value, notes, depth + 1) if isinstance(value, dict) and depth < 3 else value
        for name, value in settings.items()
        if name not in _LEFT_OUT and (value is not None or name in _MAY_BE_NULL)
    }


def _for_the_listener(transcription: Json, notes: list[str]) -> Json:
    ours = {name: value for name, value in transcription.items() if name not in (*_NOT_FOR_THE_LISTENER, "model")}
    unused = [name for name in _NOT_FOR_THE_LISTENER if transcription.get(name)]
    if isinstance(languages := transcription.get("languages"), list) and len(languages) == 1:
        ours["language"] = languages[0]
        unused.remove("languages")
    notes += [f"The transcription uses no {name}." for name in unused]
    return ours
