"""Has the OCR engine read a picture, and keeps the result for the next question. Every reading is made here."""

import asyncio
import hashlib
from contextlib import suppress

from cachetools import TTLCache

from backend.answering.pictures.answers import PictureAnswerer
from backend.answering.pictures.text import ShownText
from backend.answering.reader import Reader
from backend.config.profile import EngineSpec
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.errors import BoothError
from backend.events import drain
from backend.gate.jobs import ReadJob
from backend.media.pictures import Picture
from backend.media.reading import Reading
from backend.scheduling.tasks import cancel

_ENGINE = EngineSpec(role="read", kind="embedded", model="PP-OCRv6-small")
_PHRASES_KEPT, _SECONDS_KEPT = 10_000, 600
_MAX_READ_AHEAD = 8


class PictureReader:
    def __init__(self, fleet: Fleet, reader: Reader) -> None:
        self._fleet, self._reader = fleet, reader
        self._engine: Engine | None = None
        self._recent: TTLCache[bytes, Reading] = TTLCache(
            _PHRASES_KEPT, _SECONDS_KEPT, getsizeof=lambda reading: 1 + sum(map(len, reading.lines))
        )
        self._ahead: set[asyncio.Task[None]] = set()
        self._erasures = 0

    async def run(self) -> None:
        """Starts the engine as soon as a model turns out to need it."""
        await self._fleet.changed.until(lambda: any(each.needs_ocr for each in self._fleet.loaded("respond").values()))
        self._started()
        try:
            await asyncio.Event().wait()
        finally:
            await cancel(*self._ahead)

    async def read(self, picture: Picture) -> Reading:
        """Returns the text of all its pages. Only the first is ever shown, so only its phrases have corners."""
        first, *others = [await self._read_page(page) for page in (picture.jpeg, *picture.more_pages)]
        lines = (tuple(each._replace(corners=()) for each in line) for page in others for line in page.lines)
        pages = (first, *others)
        is_whole, is_legible = all(page.is_whole for page in pages), all(page.is_legible for page in pages)
        return Reading((*first.lines, *lines), is_whole, is_legible)

    def read_ahead(self, picture: Picture) -> None:
        """Reads a picture that has only been attached, and gives the model its text, unless they have enough to do."""

        async def read() -> None:
            with suppress(BoothError):  # the question will say why
                shown = await asyncio.to_thread(ShownText, {picture: await self.read(picture)}, [picture], "", False)
                if len(self._ahead) == 1 and not any(
                    each.load for each in self._fleet.engines.values() if each.spec.role == "respond"
                ):
                    await PictureAnswerer(shown, self._reader, None).read_ahead()

        if self._engine and len(self._ahead) < _MAX_READ_AHEAD:
            self._ahead.add(task := asyncio.create_task(read()))
            task.add_done_callback(self._ahead.discard)

    def forget(self) -> None:
        self._recent.clear()
        self._erasures += 1

    def expire(self) -> None:
        self._recent.expire()

    def _started(self) -> Engine:
        self._engine = self._engine or self._fleet.add("ocr", _ENGINE)
        return self._engine

    async def _read_page(self, jpeg: bytes) -> Reading:
        key, job, erasures = hashlib.sha256(jpeg).digest(), ReadJob(jpeg), self._erasures
        reading = self._recent.get(key) or (await drain(self._started().run(job, lambda client: client.read(job))))[-1]
        assert isinstance(reading, Reading)
        if erasures == self._erasures:  # its visitor may have been erased meanwhile
            self._recent[key] = reading
        return reading
