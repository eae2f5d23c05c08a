"""Supervises a replica: starts it if it is local, warms it up, runs the watchdog, and retries with backoff."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from backend.engines.client import Busy, ConnectionLost
from backend.engines.engine import Engine, Replica
from backend.engines.kinds.base import LocalKind
from backend.engines.process import Child
from backend.engines.reading_check import reading_speed
from backend.engines.warm_up import warm_up
from backend.engines.watchdog import until_unusable
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import Reference

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 60
_STABLE_SECONDS = 60
_SILENT_START_SECONDS = 900
_SECONDS_TO_EXIT = 3
# Chat runs at a lower priority: visitors wait on transcription and speech, while text runs well ahead of its audio.
# With a much higher value, the machine's other programs would starve it.
_RESPONDER_NICENESS = 3
# A visitor's request can take this many times as long as the warm-up.
_REQUEST_TO_WARM_UP_RATIO = 10
_MAX_STALL_SECONDS = 600
_READING_CHECK_STALLS = 3
_WARM_UP_STALLS = 5  # the warm-up's timeout, in stall timeouts: it is several requests, and may load the model


class Supervisor:
    """Watches a server that somebody else runs."""

    def __init__(self, engine: Engine, replica: Replica, reference: Reference) -> None:
        self._engine, self._replica, self._reference = engine, replica, reference
        self._stall_seconds: float | None = None
        self._began = time.monotonic()

    async def run(self) -> None:
        replica = self._replica
        while True:
            reason, advice = "Its server does not answer.", "Check that it runs, and its URL in the profile."
            try:
                if await replica.client.healthy() and await self._make_ready():
                    reason, advice = await until_unusable(replica, self._stall_seconds), ""
                    replica.restarts += 1
                replica.report("down", reason, advice=advice)
                await replica.client.close()
            except SetupError as error:
                replica.report("failed", advice=str(error))
                await asyncio.sleep(10)
            except Exception:
                log.exception("Watching %s failed", self._engine.name)
                replica.report("failed", advice="Its server answers in an unknown form. Check its URL in the profile.")
                await asyncio.sleep(10)
            await asyncio.sleep(1)

    async def _make_ready(self) -> bool:
        """Discover the replica's capabilities, warm it up and mark it ready. Return False if it is lost or busy."""
        engine, replica, kind = self._engine, self._replica, self._engine.kind
        try:
            capabilities = await kind.describe(replica.client)
            if capabilities.model == engine.spec.model:
                capabilities = replace(capabilities, model=engine.spec.shown_model)
            if engine.spec.only_pictures:
                capabilities = replace(capabilities, max_clips=0)
            if replica.status.state in ("waiting", "loading", "restarting"):
                replica.report("restarting" if engine.capabilities else "loading", "Warming up")
            began = time.monotonic()
            timeout = None if kind.compiles_at_first_request else _WARM_UP_STALLS * kind.host.settings.stall_seconds
            async with asyncio.timeout(timeout):
                capabilities = await warm_up(engine.spec.role, replica.client, capabilities, self._reference)
            replica.warm_up_seconds = time.monotonic() - began
            if engine.spec.role == "respond" and not engine.spec.only_pictures:
                capabilities = replace(capabilities, reading_speed=await self._reading_speed(capabilities))
        except TimeoutError:
            raise SetupError(
                f"Its first requests were not answered in {timeout:g} s. If it is only slow, raise "
                "OMNIBOOTH_STALL_SECONDS."
            ) from None
        except (ConnectionLost, Busy):
            return False
        replica.start_seconds = replica.start_seconds or time.monotonic() - self._began
        if not kind.is_our_worker:
            on_a_slow_machine = (
                0 if kind.compiles_at_first_request else _REQUEST_TO_WARM_UP_RATIO * replica.warm_up_seconds
            )
            self._stall_seconds = max(kind.host.settings.stall_seconds, min(on_a_slow_machine, _MAX_STALL_SECONDS))
        known = engine.capabilities
        if (
            known
            and engine.status.state == "ready"
            and (known.family, known.task) != (capabilities.family, capabilities.task)
        ):
            raise SetupError(f"The replicas of {engine.name} serve different models. Make them separate engines.")
        engine.capabilities = capabilities
        replica.report("ready", f"{capabilities.model}. {engine.note}".strip())
        for advice in capabilities.advice:
            kind.advise(advice)
        return True

    async def _reading_speed(self, capabilities: Capabilities) -> float:
        """Runs the reading check, unless this model has passed it. Returns 0 if it fails or takes too long."""
        known = self._engine.capabilities
        if known and known.reading_speed and known.model == capabilities.model:
            return known.reading_speed
        with suppress(TimeoutError):
            async with asyncio.timeout(_READING_CHECK_STALLS * self._engine.kind.host.settings.stall_seconds):
                return await reading_speed(self._replica.client, capabilities)
        return 0


class LocalSupervisor(Supervisor):
    """Runs a server on this machine."""

    def __init__(self, engine: Engine, reference: Reference, give_way: Callable[[Engine], bool]) -> None:
        """`give_way` is called on a set-up error, and returns whether fallback engines have replaced this one."""
        super().__init__(engine, engine.replicas[0], reference)
        assert isinstance(engine.kind, LocalKind)
        self._kind, self._give_way = engine.kind, give_way
        self._last_output = 0.0

    async def run(self) -> None:
        replica, backoff = self._replica, 0.5
        while True:
            began = time.monotonic()
            try:
                replica.report("restarting", await self._serve())
            except SetupError as error:
                replica.report("failed", advice=str(error))
                if self._give_way(self._engine):
                    return
                backoff = _MAX_BACKOFF_SECONDS  # keep retrying, though seldom: the network may come back
            except Exception:
                log.exception("Supervising %s failed", self._engine.name)
                replica.report("restarting", "It could not be started.", advice="The app's log says why.")
            else:
                backoff = 0.5 if time.monotonic() - began > _STABLE_SECONDS + backoff else backoff
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
            replica.restarts += 1

    async def _serve(self) -> str:
        """Start the server, wait until it becomes unusable, and return the reason."""
        engine, replica, kind, children = self._engine, self._replica, self._kind, self._kind.host.children
        await kind.prepare(self._progress)
        async with AsyncExitStack() as running:
            async with kind.starting(self._progress):
                self._progress("Starting", None)
                kind.launched = kind.command(await replica.client.move_to_free_port())
                child = await running.enter_async_context(children.run(engine.name, kind.launched, self._on_line))
                if kind.shares_cores and engine.spec.role == "respond":
                    with suppress(OSError):  # it has ended already, or the app itself runs at a lower priority
                        os.setpriority(os.PRIO_PGRP, child.process.pid, _RESPONDER_NICENESS)
                if not (started := await self._until_healthy(child) and await self._make_ready()):
                    with suppress(TimeoutError):  # let it exit, because its last output says why
                        await asyncio.wait_for(child.process.wait(), _SECONDS_TO_EXIT)
            # A SIGKILL during the restart of a server that has worked before is not a set-up error.
            was_killed = engine.capabilities and child.process.returncode == -signal.SIGKILL
            if started:
                reason = await until_unusable(
                    replica, self._stall_seconds, lambda: child.process.returncode is not None
                )
                replica.report("restarting", reason)
        if not started and not was_killed and (diagnosis := kind.diagnose(child.last_lines)):
            raise SetupError(diagnosis)
        log.warning("The output of %s is in %s", engine.name, children.log_file(engine.name))
        return reason if started else "It ended while starting."

    async def _until_healthy(self, child: Child) -> bool:
        self._last_output = time.monotonic()
        while child.process.returncode is None and time.monotonic() - self._last_output < _SILENT_START_SECONDS:
            if await self._replica.client.healthy():
                return True
            await asyncio.sleep(0.3)
        return False

    def _on_line(self, line: str) -> None:
        self._last_output = time.monotonic()
        if self._replica.status.state not in ("ready", "down") and (progress := self._kind.progress(line)):
            self._progress(*progress)

    def _progress(self, detail: str, fraction: float | None) -> None:
        # A failed engine keeps showing its error until a retry makes measurable progress.
        if self._replica.status.state != "failed" or fraction is not None:
            self._replica.report("restarting" if self._engine.capabilities else "loading", detail, fraction)
