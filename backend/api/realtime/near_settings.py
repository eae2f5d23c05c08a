"""Maps the Realtime settings that the booth lacks to the nearest that it has, and says what it changed."""

from typing import Any

Json = dict[str, Any]

_SILENCE_MS = {"low": 1000, "medium": 500, "auto": 500, "high": 300}  # by eagerness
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
    if isinstance(audio, dict) and isinstance(heard := audio.get("input"), dict):
        if isinstance(detection := heard.get("turn_detection"), dict) and detection.get("type") == "semantic_vad":
            heard["turn_detection"] = _by_silence(detection, notes)
        if isinstance(transcription := heard.get("transcription"), dict):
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


def _by_silence(detection: Json, notes: list[str]) -> Json:
    eagerness = str(detection.get("eagerness", "auto"))
    if eagerness not in _SILENCE_MS:
        return detection  # to be refused
    notes.append(f"A turn ends after {_SILENCE_MS[eagerness]} ms of silence, and not by its meaning.")
    others = {name: value for name, value in detection.items() if name != "eagerness"}
    return others | {"type": "server_vad", "silence_duration_ms": _SILENCE_MS[eagerness]}


def _for_the_listener(transcription: Json, notes: list[str]) -> Json:
    ours = {name: value for name, value in transcription.items() if name not in (*_NOT_FOR_THE_LISTENER, "model")}
    unused = [name for name in _NOT_FOR_THE_LISTENER if transcription.get(name)]
    if isinstance(languages := transcription.get("languages"), list) and len(languages) == 1:
        ours["language"] = languages[0]
        unused.remove("languages")
    notes += [f"The transcription uses no {name}." for name in unused]
    return ours
