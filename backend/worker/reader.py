"""Reads the text in pictures, a few phrases at a time, so that a dense page holds nobody up."""

import time
from collections.abc import Generator
from dataclasses import asdict

from backend.config.hardware import usable_cores
from backend.gate.capabilities import Capabilities
from backend.media.ocr import MODEL, Ocr
from backend.media.reading import Reading
from backend.worker.activity import Activity
from backend.worker.cores import release_freed_memory
from backend.worker.requests import EncodedPicture
from backend.worker.runner import Work

_MAX_THREADS, _MAX_AT_ONCE = 8, 4


class Reader:
    def __init__(self) -> None:
        self._ocr = Ocr(min(_MAX_THREADS, usable_cores()))
        self.capabilities, self.activity = Capabilities("rapidocr", model=MODEL), Activity()
        self._under_way: dict[EncodedPicture, tuple[float, Generator[None, None, Reading]]] = {}

    def prepare(self, jpeg: bytes) -> EncodedPicture:
        return EncodedPicture(jpeg)

    def step(self, active: list[Work[EncodedPicture]]) -> None:
        """Goes on with the picture that has had the least time. Requests for the same picture share the work."""
        wanted = list(dict.fromkeys(work.request for work in active))[:_MAX_AT_ONCE]
        self._under_way = {picture: state for picture, state in self._under_way.items() if picture in wanted}
        if not wanted:
            return
        picture = min(wanted, key=lambda each: self._under_way[each][0] if each in self._under_way else 0)
        waiting, started = [work for work in active if work.request == picture], time.monotonic()
        try:
            spent, steps = self._under_way.pop(picture, None) or (0, self._ocr.read_in_steps(picture.open()))
            with self.activity.batch([1], "pictures"):
                next(steps)
            self._under_way[picture] = spent + time.monotonic() - started, steps
        except StopIteration as end:
            for work in waiting:
                work.emit(asdict(end.value))
                work.finish()
            if len(wanted) == 1:
                release_freed_memory()
        except Exception as error:
            for work in waiting:
                work.fail(error)
