"""The components that stock Gradio lacks. Each is a class here, a template, and a class in assets/page."""

from ui.components.inputs import Pictures, Recorder
from ui.components.outputs import Call, Player, Status, Transcript

__all__ = ["Call", "Pictures", "Player", "Recorder", "Status", "Transcript"]
