"""Any text-to-speech model that transformers' pipeline can run. It has one voice."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.gate.families import FAMILIES
from backend.hub.checkpoints import languages_of, whole_checkpoint
from backend.hub.files import Report
from backend.media.audio import SPEAK_RATE, Samples, resample
from backend.worker.checkpoint import device_for, explained
from backend.worker.requests import SpeechBody
from backend.worker.speaking import Speaker, levelled, pause_after

_X_VECTOR = "speaker_embeddings.npy"


class Synthesiser(Speaker):
    def __init__(self, spec: EngineSpec, fits_dir: Path, report: Report) -> None:
        folder = whole_checkpoint(spec, report)
        report("Loading the model", None)
        torch.set_num_threads(usable_cores())
        device = device_for(spec.device)
        with explained(spec):
            self._pipeline: Any = transformers.pipeline(
                "text-to-audio",
                str(folder),
                device=device,
                dtype=torch.float32 if device.type == "cpu" else "auto",
                trust_remote_code=spec.trust_remote_code,
            )
        self._options: dict[str, Any] = {}
        if self._pipeline.model.config.model_type == "speecht5":
            if not (folder / _X_VECTOR).exists():
                raise SetupError(
                    f"{spec.model} has no voice of its own. Put an x-vector in its folder, as {_X_VECTOR}."
                )
            self._options["speaker_embeddings"] = torch.from_numpy(np.load(folder / _X_VECTOR)).float().reshape(1, -1)
        capabilities = FAMILIES["synthesiser"].capabilities
        super().__init__(replace(capabilities, model=spec.model, languages=languages_of(spec, folder)))

    def speak(self, body: SpeechBody) -> Iterator[Samples]:
        spoken = self._pipeline(body.input, forward_params=dict(self._options))
        samples = np.atleast_2d(spoken["audio"]).mean(axis=0, dtype=np.float32)
        yield np.concatenate(
            [levelled(resample(samples, spoken["sampling_rate"], SPEAK_RATE)), pause_after(body.input)]
        )
