"""Reads an engine's state and metrics. An engine that is not ready has no metrics."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from backend.config.profile import Role
from backend.engines.client import ConnectionLost
from backend.engines.engine import Engine, Replica, Status
from backend.engines.http import Response
from backend.gate.capabilities import Capabilities
from backend.hub.cards import ModelCard

# Requests running, requests waiting and the cache's use, as vLLM and llama-server name them.
_GAUGES = (
    ("vllm:num_requests_running", "llamacpp:requests_processing"),
    ("vllm:num_requests_waiting", "llamacpp:requests_deferred"),
    ("vllm:kv_cache_usage_perc",),
)
# The cache gauge is included because nothing else changes during a long prefill in vLLM.
_PROGRESS = ("vllm:generation_tokens_total", "vllm:prompt_tokens_total", *_GAUGES[2], "llamacpp:n_decode_total")


@dataclass(frozen=True)
class EngineState:
    name: str
    role: Role
    model: str
    title: str
    status: Status
    note: str
    capabilities: Capabilities | None
    load: int
    restarts: int
    card: ModelCard | None


def state_of(engine: Engine) -> EngineState:
    facts = (engine.model, engine.title, engine.status, engine.note, engine.capabilities, engine.load, engine.restarts)
    return EngineState(engine.name, engine.spec.role, *facts, engine.card)


async def read_metrics(replica: Replica) -> list[Metric]:
    response = await _ask(replica, "/metrics")
    with suppress(ValueError):
        return list(text_string_to_metric_families(response.text)) if response else []
    return []


async def read_progress_counters(replica: Replica) -> list[float]:
    """Return the metrics that change while the server makes progress, on any client's request."""
    samples = (sample for family in await read_metrics(replica) for sample in family.samples)
    return [sample.value for sample in samples if sample.name in _PROGRESS]


async def read_activity(engine: Engine) -> dict[str, object]:
    """Return the embedded worker's recent batches, or another server's running, waiting and KV cache gauges."""
    if engine.kind.is_our_worker:
        response = await _ask(engine.replicas[0], "/activity")
        return {"batches": json.loads(response.text)["batches"] if response else [], "server": None}
    readings = await asyncio.gather(*map(read_metrics, engine.replicas))
    samples = [sample for families in readings for family in families for sample in family.samples]
    running, waiting, cache = ([each.value for each in samples if each.name in names] for names in _GAUGES)
    counts = {"running": int(sum(running)), "waiting": int(sum(waiting)), "cache": max(cache, default=None)}
    return {"batches": [], "server": counts if running else None}


async def _ask(replica: Replica, path: str) -> Response | None:
    if replica.status.state == "ready":
        with suppress(ConnectionLost, TimeoutError):
            response = await asyncio.wait_for(replica.client.ask(path), 2)
            return response if response.is_success else None
    return None
