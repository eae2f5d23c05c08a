"""Components that follow the server. They are fed by ui/live, so they take no part in an event's outputs.

Gradio's own streaming starts sound a second late, and ends when the page is reloaded.
"""

from typing import Any

from backend.config.showcase import Showcase
from ui.components.base import Component


class Transcript(Component):
    """Shows one of the visitor's conversations as it happens, and plays the replies that this page asked for.

    Events: `retry`, whose data has the `id` of a question to ask again, or an empty one for the last.
    """

    def __init__(self, conversation: str, **options: Any) -> None:
        self.conversation = conversation
        super().__init__(f"{conversation}-transcript", "Transcript", {"conversation": conversation}, **options)


class Player(Transcript):
    """The same, for sound alone: its progress, and Stop, Replay and Download."""

    def __init__(self, conversation: str, **options: Any) -> None:
        super().__init__(conversation, elem_classes="player", **options)


class Call(Component):
    """A conversation on the whole screen. It works the recorder, the examples and the hands-free switch of its tab."""

    def __init__(
        self, conversation: str, showcase: Showcase, examples: list[tuple[int, str]], notice: dict[str, str]
    ) -> None:
        shown = {key: getattr(showcase, key) for key in ("title", "greeting", "booth_mode")}
        shown |= {"has_logo": bool(showcase.logo), "notice": notice, "examples": examples[:4]}
        shown |= {"has_own_examples": "examples" in showcase.model_fields_set}
        super().__init__(f"{conversation}-call", "Call", {"conversation": conversation}, shown)


class Status(Component):
    """How the models and the connection are doing. It opens the page's stream of updates.

    Events: `change`, on connecting and whenever the models or the visitor's voices have changed.
    """

    def __init__(self, limits: dict[str, Any], **options: Any) -> None:
        super().__init__("status", "Status", limits, **options)
