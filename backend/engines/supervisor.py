"""Keeps a replica alive: starts it, watches its health, and starts it again with backoff."""

import asyncio
import logging
import time
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress

from backend.admission.identify import Metadata
from backend.engines.client import Lost
from backend.engines.discovery import discover, local_metadata
from backend.engines.engine import Engine, Replica
from backend.engines.launchers import Launcher
from backend.engines.process import Child, Children, Command
from backend.errors import SetupError

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_UNANSWERED_CHECKS = 3  # of five seconds each, before a server counts as frozen
_LONGEST_BACKOFF = 60
_STABLE_SECONDS = 60
_SILENT_START_SECONDS = 900


class LocalSupervisor:
    def __init__(
        self,
        engine: Engine,
        launcher: Launcher,
        children: Children,
        api_key: str,
        one_at_a_time: AbstractAsyncContextManager[object] | None,
    ) -> None:
        self._engine, self._launcher, self._children, self._api_key = engine, launcher, children, api_key
        self._replica = engine.replicas[0]
        self._one_at_a_time = one_at_a_time or nullcontext()
        self._last_output = 0.0

    async def run(self) -> None:
        replica, backoff = self._replica, 0.5
        while True:
            began = time.monotonic()
            try:
                reason = await self._serve()
                replica.report("restarting", reason)
            except SetupError as error:
                # Tried again all the same, though seldom: the network may come back.
                replica.report("failed", str(error))
                backoff = _LONGEST_BACKOFF
            except Exception:
                log.exception("Supervising %s failed", self._engine.name)
                replica.report("restarting", "It could not be started; the app's log says why.")
            else:
                backoff = 0.5 if time.monotonic() - began > _STABLE_SECONDS + backoff else backoff
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)
            replica.restarts += 1

    async def _serve(self) -> str:
        """Run the server until it is of no more use, and say why."""
        engine, replica = self._engine, self._replica
        metadata = await self._launcher.prepare(self._progress)
        async with AsyncExitStack() as running:
            self._progress("Waiting for its turn to start", None)
            async with self._one_at_a_time:
                self._progress("Starting", None)
                command = self._launcher.command(await replica.client.move_to_free_port())
                command = Command(command.arguments, {**command.environment, "VLLM_API_KEY": self._api_key})
                child = await running.enter_async_context(self._children.run(engine.name, command, self._on_line))
                started = await self._until_healthy(child) and await _describe(engine, replica, metadata)
            reason = await _watch(replica, child) if started else "It ended while starting."
        if not started and (diagnosis := self._launcher.diagnose(child.last_lines)):
            raise SetupError(diagnosis)
        log.warning("The output of %s is in %s", engine.name, self._children.log_file(engine.name))
        return reason

    async def _until_healthy(self, child: Child) -> bool:
        self._last_output = time.monotonic()
        while child.process.returncode is None and time.monotonic() - self._last_output < _SILENT_START_SECONDS:
            if await self._replica.client.healthy():
                return True
            await asyncio.sleep(0.3)
        return False

    def _on_line(self, line: str) -> None:
        self._last_output = time.monotonic()
        if self._replica.status.state not in ("ready", "down") and (progress := self._launcher.progress(line)):
            self._progress(*progress)

    def _progress(self, detail: str, fraction: float | None) -> None:
        # A failed engine keeps showing why until another try gets somewhere.
        if self._replica.status.state != "failed" or fraction is not None:
            self._replica.report("restarting" if self._engine.capabilities else "loading", detail, fraction)


async def watch_remote(engine: Engine, replica: Replica) -> None:
    while True:
        reason = "Its server does not answer. Check that it runs, and its URL in the profile."
        try:
            if await replica.client.healthy() and await _describe(engine, replica, await local_metadata(engine.spec)):
                reason = await _watch(replica, None)
                await replica.client.hang_up()
                replica.restarts += 1
            replica.report("down", reason)
        except SetupError as error:
            replica.report("failed", str(error))
            await asyncio.sleep(10)
        except Exception:
            log.exception("Watching %s failed", engine.name)
            replica.report("failed", "Its server answers in an unknown form. Check its URL in the profile.")
            await asyncio.sleep(10)
        await asyncio.sleep(_CHECK_SECONDS)


async def _describe(engine: Engine, replica: Replica, metadata: Metadata) -> bool:
    try:
        can = await discover(engine.spec, replica.client, metadata)
    except Lost:
        return False
    known = engine.capabilities
    if known and engine.status.state == "ready" and (known.family, known.task) != (can.family, can.task):
        raise SetupError(f"The replicas of {engine.name} serve different models. Make them separate engines.")
    engine.capabilities = can
    replica.report("ready", f"{can.model}. {can.note}".strip())
    return True


async def _watch(replica: Replica, child: Child | None) -> str:
    """Return, with the reason, once the server is dead or frozen."""
    unanswered = 0
    while unanswered < _UNANSWERED_CHECKS:
        with suppress(TimeoutError):
            await asyncio.wait_for(replica.check_now.wait(), _CHECK_SECONDS)
        replica.check_now.clear()
        healthy = await replica.client.healthy()
        if healthy is False:
            break
        unanswered = 0 if healthy else unanswered + 1
        if healthy and replica.status.state == "down":  # a request saw a fault that has passed
            replica.report("ready")
    reason = "It froze." if healthy is None else "It stopped."
    replica.report("restarting" if child else "down", reason)
    return reason
