"""Has a speech engine download a voice for a language, once that is listed or first heard."""

import asyncio
import logging
from collections.abc import Callable

from cachetools import TTLCache
from pydantic import TypeAdapter

from backend.engines.client import Busy, ConnectionLost
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.events import Progress
from backend.gate.capabilities import Capabilities
from backend.text.languages import language_names

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_TRIES = 600
_SECONDS_A_VISITOR_WAITS = 8


class VoiceFetcher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._tries: TTLCache[str, asyncio.Task[None]] = TTLCache(100, _SECONDS_BETWEEN_TRIES)

    async def fetch(
        self, language: str, tell: Callable[[Progress], object], patience: float | None = _SECONDS_A_VISITOR_WAITS
    ) -> None:
        """Only the first to need a voice waits for it. A download that takes longer goes on for later turns."""
        speakers = self._fleet.loaded("speak")
        able = [name for name, each in speakers.items() if language in each.languages_on_demand]
        if able and language not in self._tries:
            tell(Progress(f"Fetching a voice that speaks {language_names([language])}"))
            self._tries[language] = asyncio.create_task(self._add(self._fleet.engines[able[0]], language))
            await asyncio.wait([self._tries[language]], timeout=patience)
        elif able and patience is None:
            await asyncio.wait([self._tries[language]])

    async def _add(self, engine: Engine, language: str) -> None:
        try:
            answer = await engine.replicas[0].client.ask_json("/v1/audio/languages", {"language": language})
        except (Busy, ConnectionLost) as error:
            answer = {"problem": f"{engine.name} did not answer ({error})."}
        if "capabilities" in answer:
            engine.capabilities = TypeAdapter(Capabilities).validate_python(answer["capabilities"])
            self._fleet.changed.notify()
        else:
            log.warning("No %s voice could be fetched. %s", language_names([language]), answer.get("problem", ""))
