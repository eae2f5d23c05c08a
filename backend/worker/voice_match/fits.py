"""A disk cache of fits, which are what a cloner computes from a reference. Each is computed once, in steps."""

import hashlib
import logging
import os
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backend.errors import BadInput
from backend.events import Progress
from backend.media.audio import Samples, decode_audio
from backend.media.data_urls import from_data_url
from backend.worker.requests import SpeechBody

log = logging.getLogger(__name__)
Fit = dict[str, NDArray[Any]]
Fitting = Generator[Progress, None, Fit]

_MIN_SECONDS, _MAX_SECONDS = 0.9, 30
_ABANDONED_SECONDS = 300


@dataclass(frozen=True)
class Reference:
    wav: bytes
    text: str

    @classmethod
    def of(cls, body: SpeechBody) -> "Reference":
        return cls(from_data_url(body.ref_audio or "", "ref_audio"), body.ref_text or "")

    def samples(self, rate: int) -> Samples:
        samples = decode_audio(self.wav, _MAX_SECONDS, rate)
        if len(samples) < _MIN_SECONDS * rate:
            raise BadInput("This recording is too short to learn a voice from. Record about 10 s.", param="ref_audio")
        return samples


@dataclass
class _PendingFit:
    """A fit in progress. Any request for its reference may advance it, so it survives a cancellation."""

    steps: Fitting
    draft: Path
    last_step_at: float
    outcome: Fit | Exception | None = None


class Fits:
    """The cache, for the model's thread only. Every use reads the file, so a deleted voice is never served."""

    def __init__(self, folder: Path, method: str, learn: Callable[[Reference], Fitting]) -> None:
        self._folder, self._method, self._learn = folder, method, learn
        self._pending: dict[Path, _PendingFit] = {}

    def get(self, reference: Reference) -> Fitting:
        variant = hashlib.sha256(repr((self._method, reference.text)).encode()).hexdigest()[:16]
        file = self._folder / f"{hashlib.sha256(reference.wav).hexdigest()}-{variant}.npz"
        if (fit := _read(file)) is not None:
            return fit
        work = self._pending.get(file) or self._begin(file, reference)
        while work.outcome is None:
            if step := self._advance(file, work):
                yield step
        if isinstance(work.outcome, Exception):
            raise work.outcome
        return work.outcome

    def forget_abandoned(self) -> None:
        for file, work in list(self._pending.items()):
            if not work.draft.exists() or time.monotonic() - work.last_step_at > _ABANDONED_SECONDS:
                self._end(file, work)

    def _begin(self, file: Path, reference: Reference) -> _PendingFit:
        # Create the draft now. If the app deletes the voice meanwhile, it deletes the draft too, so nothing is saved.
        draft = file.with_suffix(f".{time.time_ns()}.draft")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.touch(0o600)
        self._pending[file] = _PendingFit(self._learn(reference), draft, time.monotonic())
        return self._pending[file]

    def _advance(self, file: Path, work: _PendingFit) -> Progress | None:
        work.last_step_at = time.monotonic()
        try:
            return next(work.steps)
        except StopIteration as finished:
            work.outcome = finished.value
            _write(finished.value, work.draft, file)
        except Exception as error:  # raised again in each request that waits for this fit
            work.outcome = error
        self._end(file, work)
        return None

    def _end(self, file: Path, work: _PendingFit) -> None:
        work.draft.unlink(missing_ok=True)
        if self._pending.get(file) is work:
            del self._pending[file]


def _read(file: Path) -> Fit | None:
    try:
        with file.open("rb") as opened, np.load(opened, allow_pickle=False) as archive:
            fit = dict(archive)
        with suppress(FileNotFoundError):
            os.utime(file)  # the app sweeps away fits that have not been used for long
    except FileNotFoundError:
        return None
    except Exception as error:  # the archive has checksums, but damage can surface in any of its parsers
        log.warning("A saved voice is damaged (%r), and will be learned again", error)
        return None
    return fit


def _write(fit: Fit, draft: Path, file: Path) -> None:
    try:
        with draft.open("r+b") as opened:
            np.savez(opened, allow_pickle=False, **fit)
        draft.replace(file)
    except FileNotFoundError:
        pass
    except OSError as error:
        log.warning("A voice could not be saved (%s), so it will be learned again when it is next used", error)
