"""All the engines of a profile."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TypeVar

from backend.admission.capabilities import Capabilities, Loaded
from backend.config.hardware import Card
from backend.config.memory_plan import plan_memory
from backend.config.profile import EngineSpec, Profile, Role
from backend.config.settings import Settings
from backend.engines.client import EngineClient
from backend.engines.engine import Engine, Replica
from backend.engines.launchers import EmbeddedLauncher
from backend.engines.process import Children
from backend.engines.supervisor import LocalSupervisor, watch_remote
from backend.engines.vllm import VllmLauncher
from backend.engines.vllm_environment import VllmEnvironment
from backend.errors import BadInput, Incompatible, NotFound, SetupError
from backend.events import Progress

Choice = TypeVar("Choice")

_NEEDS = ("messages", "voice")


class Fleet:
    def __init__(self, profile: Profile, settings: Settings, card: Card | None) -> None:
        self._settings = settings
        self.shares = plan_memory(profile, card, own_build=settings.vllm_env is not None)
        self._children = Children(settings.data_dir / "logs")
        self._vllm = VllmEnvironment(settings, self._children)
        self._card_in_use = asyncio.Lock()  # a starting server measures the whole card, so they take turns
        self._own_key = secrets.token_urlsafe()  # other users of this machine can reach loopback too
        self.engines = {name: self._engine(name, spec) for name, spec in profile.engines.items()}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job) for engine in self.engines.values() for job in self._supervision(engine)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            for replica in (replica for engine in self.engines.values() for replica in engine.replicas):
                await replica.client.close()
            self._children.close()

    def has(self, role: Role) -> bool:
        return any(engine.spec.role == role for engine in self.engines.values())

    def is_loading(self, role: Role) -> bool:
        """Whether an engine of this role has yet to say what it can do."""
        engines = (engine for engine in self.engines.values() if engine.spec.role == role)
        return any(not engine.capabilities and engine.status.state != "failed" for engine in engines)

    def loaded(self, role: Role) -> dict[str, Capabilities]:
        return {name: e.capabilities for name, e in self.engines.items() if e.spec.role == role and e.capabilities}

    async def choose(
        self, role: Role, model: str | None, gate: Callable[[Loaded], Choice], tell: Callable[[Progress], object]
    ) -> Choice:
        """Ask the gate about the engines that a request allows. A refusal waits for any that are still loading."""
        allowed = self.allowed(role, model)
        give_up_at = time.monotonic() + self._settings.restart_wait_seconds
        told = False
        while True:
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
            await asyncio.sleep(0.2)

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

    def _engine(self, name: str, spec: EngineSpec) -> Engine:
        key = os.environ.get(spec.api_key_env or "") if spec.kind == "remote" else self._own_key
        if spec.api_key_env and not key:
            raise SetupError(f"The API key of {name} should be in {spec.api_key_env}, which is empty. Set it.")
        replicas = [Replica(EngineClient(name, url, key)) for url in spec.urls or ["http://127.0.0.1"]]
        return Engine(name, spec, replicas, self._settings.restart_wait_seconds)

    def _supervision(self, engine: Engine) -> list[Coroutine[None, None, None]]:
        if engine.spec.kind == "remote":
            return [watch_remote(engine, replica) for replica in engine.replicas]
        name, spec, children = engine.name, engine.spec, self._children
        if spec.runs_on_vllm:
            vllm = VllmLauncher(name, spec, self.shares.get(name), self._vllm, children)
            return [LocalSupervisor(engine, vllm, children, self._own_key, self._card_in_use).run()]
        embedded = EmbeddedLauncher(name, spec, self._settings.fits_dir)
        return [LocalSupervisor(engine, embedded, children, self._own_key, None).run()]
