"""A stored voice, and its file. The same file is what a visitor exports."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ValidationError

from backend.errors import BadInput
from backend.gate.jobs import Reference
from backend.gate.text import check_json_values, well_formed
from backend.media.audio import check_audio
from backend.media.data_urls import from_base64, to_base64

FORMAT = 1
LONGEST_NAME = 80


@dataclass(frozen=True)
class Voice:
    id: str
    name: str
    reference: Reference
    consent: Literal["attested", "spoken", "synthetic"]
    created: float
    expires: float | None = None  # set when it is made, so that one public run cannot expire older voices


class _File(BaseModel):
    """The voice file's schema, described in docs/voices.md. A change of meaning needs a new FORMAT and a migration."""

    omnibooth_voice: int
    id: str
    name: str
    consent: Literal["attested", "spoken", "synthetic"]
    created: float
    expires: float | None = None
    text: str | None
    wav: str


def to_file(voice: Voice) -> bytes:
    facts = {name: getattr(voice, name) for name in ("id", "name", "consent", "created", "expires")}
    file = _File(omnibooth_voice=FORMAT, text=voice.reference.text, wav=to_base64(voice.reference.wav), **facts)
    return file.model_dump_json(indent=1).encode()


def from_file(data: bytes) -> Voice:
    check_json_values(data)
    try:
        fields = json.loads(data)  # which also reads UTF-16 and a byte-order mark
        if fields["omnibooth_voice"] > FORMAT:
            raise BadInput("This voice was saved by a newer Omnibooth. Upgrade this one to open it.", code="bad_voice")
        file = _File.model_validate(fields)
    except (ValueError, ValidationError, KeyError, TypeError, RecursionError) as error:
        raise BadInput(
            "This is not a voice file, or it is damaged. Export the voice again, or add its recording instead.",
            code="bad_voice",
        ) from error
    reference = Reference(from_base64(file.wav, "wav"), file.text)
    return Voice(file.id, file.name, reference, file.consent, file.created, file.expires)


def with_a_whole_recording(voice: Voice) -> Voice:
    try:
        check_audio(voice.reference.wav)
    except BadInput as error:
        raise BadInput(
            f'The recording of the voice "{well_formed(voice.name)[:LONGEST_NAME]}" is cut off or damaged. '
            "Export the voice again, or record it anew.",
            code="bad_voice",
        ) from error
    return voice


def clean_name(name: str) -> str:
    name = " ".join(well_formed(name).split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise BadInput(f"A voice needs a name of 1 to {LONGEST_NAME} characters. Give it one.", param="name")
    return name
