"""Components that take media. Each uploads a file once, untouched, and from then on names it by an id.

Gradio's own Audio and Image misread ordinary files, and keep what they are given in a cache on disk.
"""

from typing import Any, Literal

from ui.components.base import Component


class Recorder(Component):
    """A microphone and a button for sound files. It holds one recording until that is used.

    As an input, give it `js("current")`. As an output, it takes the id of a recording that has been used.
    Events: `start_recording`; `stop_recording`, once a recording or a file has been admitted; `stop`, when it has
    left hands-free mode by itself.
    """

    def __init__(
        self,
        elem_id: str,
        kind: Literal["clip", "recording"] = "clip",
        conversation: str = "",
        most: int = 1,
        **options: Any,
    ) -> None:
        """A "recording" is for cloning, and gets no filters. Hands-free mode takes turns in `conversation`.

        If `most` is over 1 it holds so many, and its value is JSON: a list of their ids, each with its file's name.
        """
        super().__init__(elem_id, "Recorder", {"kind": kind, "conversation": conversation, "most": most}, **options)

    def preprocess(self, payload: Any) -> str | None:
        return str(payload) if payload else None


class Pictures(Component):
    """Pictures from a file, a paste or a drop, which wait for their tab's composer.

    With `subject_of`, it holds one picture on a stage, has a camera, and follows that conversation's subject.
    """

    def __init__(self, elem_id: str, subject_of: str = "", prefills: bool = True, **options: Any) -> None:
        """`prefills` shows the booth each picture as soon as it is attached."""
        super().__init__(elem_id, "Pictures", {"subjectOf": subject_of, "prefills": prefills}, **options)
