"""Components that take media. Each uploads a file once, untouched, and its value is the id that the booth gave it.

Gradio's own Audio and Image misread ordinary files, and keep what they are given in a cache on disk.
"""

from typing import Any, Literal

from backend.errors import BadInput
from ui.components.base import Component


class Recorder(Component):
    """A microphone and a button for sound files. Its value is the id of a recording that has not been used yet.

    Events: `start_recording`; `stop_recording`, once a recording or a file has been admitted; `stop`, when it has
    left hands-free mode by itself.
    """

    def __init__(
        self, elem_id: str, kind: Literal["clip", "recording"] = "clip", conversation: str = "", **options: Any
    ) -> None:
        """A "recording" is for cloning, and gets no filters. Hands-free mode takes turns in `conversation`."""
        super().__init__(elem_id, "Recorder", {"kind": kind, "conversation": conversation}, **options)

    def preprocess(self, payload: Any) -> str | None:
        return str(payload) if payload else None


class Pictures(Component):
    """Pictures from a file, a paste or a drop. Its value is their ids.

    With `subject_of`, it holds one picture on a stage, has a camera, and follows that conversation's subject.
    Events: `upload`, once a picture has been admitted.
    """

    def __init__(self, elem_id: str, subject_of: str = "", **options: Any) -> None:
        super().__init__(elem_id, "Pictures", {"subjectOf": subject_of}, **options)

    def preprocess(self, payload: Any) -> tuple[str, ...]:  # type: ignore[override]
        if not isinstance(payload or [], list):
            raise BadInput("Pictures must be a list of ids. Reload the page.")
        return tuple(map(str, payload or ()))

    def postprocess(self, value: tuple[str, ...] | None) -> list[str]:  # type: ignore[override]
        return list(value or ())
