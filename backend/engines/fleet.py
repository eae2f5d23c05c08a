"""All the engines of a profile."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import takewhile
from typing import TypeVar

from backend.config.gpu_plan import plan_gpu
from backend.config.hardware import Card
from backend.config.profile import EngineSpec, Profile, Role, load_profile
from backend.config.settings import Settings
from backend.engines.engine import Engine, Replica
from backend.engines.kinds import KINDS
from backend.engines.kinds.base import Host, LocalKind
from backend.engines.process import Children
from backend.engines.supervisor import LocalSupervisor, Supervisor
from backend.errors import BadInput, Incompatible, NotFound, SetupError
from backend.events import Progress
from backend.gate.capabilities import Capabilities, CapabilitiesByEngine
from backend.gate.jobs import Reference
from backend.scheduling.tasks import Signal

Choice = TypeVar("Choice")

_NEEDS = ("messages", "voice")


class Fleet:
    def __init__(self, profile: Profile, settings: Settings, card: Card | None, reference: Reference) -> None:
        """`reference` is the voice that cloners warm up with."""
        self._settings, self._reference = settings, reference
        self.changed = Signal()  # of any engine's state
        planned_gb = plan_gpu(profile, card, settings.vllm_env)
        self.host = Host(settings, Children(settings.data_dir / "logs"), card, planned_gb)
        self.engines = {name: self._engine(name, spec) for name, spec in profile.engines.items()}
        self.replaced: list[Engine] = []  # those that could not start, and whose fallback runs instead
        self._is_running = False
        self._fallbacks = {name: _fallback_of(name, profile) for name in profile.engines}
        self._tasks: dict[Replica, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._is_running = True
        for engine in self.engines.values():
            self._start(engine)
        try:
            yield
        finally:
            await self._stop(list(self._tasks))

    def add(self, name: str, spec: EngineSpec) -> Engine:
        """Adds an engine beyond the profile's. It starts with the others, or at once if they are running."""
        while name in self.engines:
            name += "_"
        self.engines = {**self.engines, name: (engine := self._engine(name, spec))}
        if self._is_running:
            self._start(engine)
        return engine

    async def remove(self, engine: Engine) -> None:
        self.engines = {name: other for name, other in self.engines.items() if other is not engine}
        self.changed.notify()
        await self._stop(engine.replicas)

    def has(self, role: Role) -> bool:
        return any(engine.spec.role == role for engine in self.engines.values())

    def is_loading(self, role: Role) -> bool:
        """Whether an engine of this role has yet to say what it can do."""
        engines = (engine for engine in self.engines.values() if engine.spec.role == role)
        return any(not engine.capabilities and engine.status.state != "failed" for engine in engines)

    def awaited_before(self, name: str) -> Engine | None:
        """An engine that would have been asked before this one, if it had ever been ready."""
        earlier = takewhile(lambda engine: engine.name != name, self.allowed(self.engines[name].spec.role, None))
        return next((engine for engine in earlier if not engine.capabilities), None)

    def loaded(self, role: Role) -> dict[str, Capabilities]:
        return {name: e.capabilities for name, e in self.engines.items() if e.spec.role == role and e.capabilities}

    async def choose(
        self,
        role: Role,
        model: str | None,
        gate: Callable[[CapabilitiesByEngine], Choice],
        tell: Callable[[Progress], object],
    ) -> Choice:
        """Ask the gate about the engines that a request allows. A refusal waits for any that are still loading."""
        give_up_at = time.monotonic() + self._settings.restart_wait_seconds
        told = False
        while True:
            allowed = self.allowed(role, model)
            known = {engine.name: engine.capabilities for engine in allowed if engine.capabilities}
            unknown = [engine for engine in allowed if not engine.capabilities]
            coming = [engine for engine in unknown if engine.status.state != "failed"]
            try:
                if known or not unknown:
                    return gate(known)
            except Incompatible as refusal:
                # An engine that could not start may be the one that this needs, and then that is the news.
                if not coming and not (unknown and refusal.code == Incompatible.code and refusal.param in _NEEDS):
                    raise
            if not coming or time.monotonic() > give_up_at:
                raise (coming or unknown)[0].unavailable()
            if not told:
                told = True
                tell(Progress("Waiting for the model to load"))
            await self._until_one_settles(coming, give_up_at - time.monotonic())

    async def _until_one_settles(self, loading: list[Engine], seconds: float) -> None:
        def has_settled(engine: Engine) -> object:
            return engine.capabilities or engine.status.state == "failed" or engine not in self.engines.values()

        await self.changed.until(lambda: any(map(has_settled, loading)), seconds)

    def allowed(self, role: Role, model: str | None) -> list[Engine]:
        if model in (None, "", "default"):
            return [engine for engine in self.engines.values() if engine.spec.role == role]
        fitting = ", ".join(["default", *(name for name, e in self.engines.items() if e.spec.role == role)])
        engine = self.engines.get(str(model))
        if engine is None:
            raise NotFound(
                f'There is no model "{str(model)[:80]}". Use one of: {fitting}.', param="model", code="model_not_found"
            )
        if engine.spec.role != role:
            raise BadInput(f'"{model}" has the role "{engine.spec.role}". Use one of: {fitting}.', param="model")
        return [engine]

    def _engine(self, name: str, spec: EngineSpec, note: str = "") -> Engine:
        return Engine(KINDS[spec.kind](name, spec, self.host), self.changed, note)

    def _start(self, engine: Engine) -> None:
        self._tasks |= {replica: asyncio.create_task(self._supervise(engine, replica)) for replica in engine.replicas}

    async def _stop(self, replicas: list[Replica]) -> None:
        tasks = [self._tasks.pop(replica) for replica in replicas]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for replica in replicas:
            await replica.client.close()

    async def _supervise(self, engine: Engine, replica: Replica) -> None:
        earlier = [
            other
            for other in self.engines.values()
            if (other.spec.start_last, other.spec.kind not in engine.kind.starts_after) < (engine.spec.start_last, True)
        ]

        def is_starting(other: Engine) -> bool:
            return other.status.state in ("waiting", "loading") and other in self.engines.values()

        await self.changed.until(lambda: not any(map(is_starting, earlier)))
        if isinstance(engine.kind, LocalKind):
            await LocalSupervisor(engine, self._reference, self._fall_back).run()
        else:
            await Supervisor(engine, replica, self._reference).run()

    def _fall_back(self, failed: Engine) -> bool:
        """Puts an engine's fallback in its place, if it has one and has never worked."""
        if failed.capabilities or not (specs := self._fallbacks.pop(failed.name, None)):
            return False
        note = f"Standing in for {failed.title}, which could not be loaded."
        stand_ins = {
            name: self._engine(name, spec, note)
            for name, spec in specs.items()
            if name == failed.name or name not in self.engines
        }
        engines: dict[str, Engine] = {}  # a new table, because others may be reading the old one
        for name, engine in self.engines.items():
            engines |= stand_ins if engine is failed else {name: engine}
        self.engines = engines
        self.replaced.append(failed)
        for engine in stand_ins.values():
            self._start(engine)
        self.changed.notify()
        return True


def _fallback_of(name: str, profile: Profile) -> dict[str, EngineSpec]:
    """The responders of an engine's fallback profile. The worker handles a speech engine's fallback itself."""
    spec = profile.engines[name]
    if not spec.fallback or spec.kind == "embedded":
        return {}
    others = {other: each for other, each in load_profile(spec.fallback).engines.items() if each.role == spec.role}
    if not others or any(each.runs_on_vllm for each in others.values()):
        raise SetupError(f'The fallback of {name} must be a profile that answers without vLLM, such as "cpu".')
    return others
