"""The base class of the text-to-speech models, which serves requests earliest deadline first."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from backend.errors import BadInput
from backend.events import Progress
from backend.gate.capabilities import Capabilities, Task
from backend.media.audio import SPEAK_RATE, Samples
from backend.worker.activity import Activity
from backend.worker.requests import SpeechBody
from backend.worker.runner import Work, run_isolating_failures


@dataclass(eq=False)
class Utterance:
    pieces: Iterator[Samples | Progress]
    deadline: float


class Speaker(ABC):
    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities, self.activity = capabilities, Activity()

    @abstractmethod
    def speak(self, body: SpeechBody) -> Iterator[Samples | Progress]:
        """Synthesise 24 kHz audio, in chunks. Other requests may run between two chunks."""

    def canceller(self) -> Callable[[], None] | None:
        """Return a function that another thread can call to abort the next chunk, if the model supports that."""
        return None

    def prepare(self, body: SpeechBody) -> Utterance:
        capabilities = self.capabilities
        if body.task_type != capabilities.task:
            raise BadInput(
                f"This {capabilities.task} checkpoint does not support task_type='{body.task_type}'.", param="task_type"
            )
        if capabilities.task == Task.PRESET and body.voice not in capabilities.presets:
            raise BadInput(f"The voice must be one of: {', '.join(capabilities.presets)}.", param="voice")
        if capabilities.task == Task.CLONE and not (body.ref_audio and body.ref_text):
            raise BadInput("Cloning needs ref_audio and ref_text.", param="ref_audio")
        return Utterance(self._speak_with_metrics(body), body.priority or time.time())

    def _speak_with_metrics(self, body: SpeechBody) -> Iterator[Samples | Progress]:
        with self.activity.batch([len(body.input)], "characters"):
            yield from self.speak(body)

    def step(self, active: list[Work[Utterance]]) -> None:
        if active:
            run_isolating_failures([min(active, key=lambda work: work.request.deadline)], self._advance)

    def _advance(self, batch: list[Work[Utterance]]) -> None:
        (work,) = batch
        work.on_cancel = self.canceller()
        piece = next(work.request.pieces, None)
        if piece is None:
            work.finish()
            return
        work.emit(piece)
        if isinstance(piece, Progress):  # fitting a voice is slow, and must not delay requests with a ready voice
            work.request.deadline = time.time() + 1


def levelled(samples: Samples, loudness: float = 0.08) -> Samples:
    """Normalise to an RMS of `loudness` without clipping, so that clauses and voices match."""
    gain = min(loudness / (np.sqrt(np.mean(samples**2)) + 1e-9), 0.98 / (np.abs(samples).max() + 1e-9))
    return np.asarray(samples * gain, np.float32)


def pause_after(text: str) -> Samples:
    seconds = 0.2 if text.rstrip("\"'”’)").endswith((".", "!", "?")) else 0.05
    return np.zeros(int(seconds * SPEAK_RATE), np.float32)
