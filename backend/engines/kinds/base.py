"""The base classes for all kinds of engine, and for those that run on this machine."""

import asyncio
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from backend.config.hardware import Card
from backend.config.profile import EngineSpec
from backend.config.settings import Settings
from backend.engines.client import EngineClient
from backend.engines.discovery import discover
from backend.engines.process import Children, Command, our_module
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities
from backend.gate.identify import Metadata
from backend.hub.checkpoints import bytes_to_download
from backend.hub.files import Report
from backend.wire.status_lines import read_failure, read_progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Host:
    """The resources of this machine that an app's engines share."""

    settings: Settings
    children: Children
    card: Card | None = None
    planned_gb: dict[str, float] = field(default_factory=dict)
    api_key: str = field(default_factory=lambda: secrets.token_hex(24))  # other users can reach loopback too
    card_in_use: asyncio.Lock = field(default_factory=asyncio.Lock)
    installing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Kind(ABC):
    shares_cores: ClassVar[bool] = False  # competes for the CPU with the app's other engines
    is_our_worker: ClassVar[bool] = False  # our worker lists its batches, takes priorities and detects its own stalls
    compiles_at_first_request: ClassVar[bool] = False
    starts_after: ClassVar[tuple[str, ...]] = ()  # the kinds that must start first

    def __init__(self, name: str, spec: EngineSpec, host: Host) -> None:
        self.name, self.spec, self.host = name, spec, host
        self.metadata: Metadata = {}  # the checkpoint's config.json, once downloaded
        self.advice: list[str] = []

    @abstractmethod
    def clients(self) -> list[EngineClient]:
        """Return a client for each replica."""

    async def describe(self, client: EngineClient) -> Capabilities:
        return await discover(self.spec, client, self.metadata)

    def bytes_to_download(self) -> int:
        """Return the size of what is still to download. Raises the same errors as the download would."""
        return 0

    def advise(self, advice: str) -> None:
        """Record advice for the owner, once. It appears in the log and in `doctor`."""
        if advice not in self.advice:
            self.advice.append(advice)
            log.warning("%s: %s", self.name, advice)


class LocalKind(Kind):
    """A server that the app starts, on loopback."""

    launched: Command | None = None

    def clients(self) -> list[EngineClient]:
        return [EngineClient(self.name, "http://127.0.0.1", self.host.api_key)]

    def bytes_to_download(self) -> int:
        return bytes_to_download(self.spec)

    async def prepare(self, report: Report) -> None:
        """Installs and downloads what the server needs."""

    @asynccontextmanager
    async def starting(self, report: Report) -> AsyncIterator[None]:
        """A context that the supervisor holds from the launch until the server is ready."""
        yield

    @abstractmethod
    def command(self, port: int) -> Command: ...

    @abstractmethod
    def progress(self, line: str) -> tuple[str, float | None] | None:
        """Parse a line of the server's output as start-up progress: a stage and, if known, a fraction."""

    @abstractmethod
    def diagnose(self, last_lines: Sequence[str]) -> str | None:
        """Explain why the server exited while starting, if it is something that only the owner can fix."""

    async def _download(self, spec: EngineSpec, report: Report) -> list[Path]:
        """Download a model in a child process, which can be killed where a thread could not."""

        def on_line(line: str) -> None:
            if progress := read_progress(line):
                report(*progress)

        command = our_module("backend.engines.download", spec.model_dump_json(exclude_unset=True))
        status, lines = await self.host.children.finish(f"{self.name}-download", command, on_line)
        if status:
            raise SetupError(next(filter(None, map(read_failure, lines)), f"The download of {spec.model} broke off."))
        return [Path(line.removeprefix("file ")) for line in lines if line.startswith("file /")]
