"""An engine's own numbers. An engine that is not answering has none, and its state says why."""

import asyncio
from contextlib import suppress

import httpx
from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from backend.engines.client import Lost
from backend.engines.engine import Engine, Replica
from backend.errors import SetupError

_VLLM_GAUGES = ("vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:kv_cache_usage_perc")


async def read_metrics(replica: Replica) -> list[Metric]:
    response = await _ask(replica, "/metrics")
    with suppress(ValueError):
        return list(text_string_to_metric_families(response.text)) if response else []
    return []


async def read_activity(engine: Engine) -> dict[str, object]:
    """The embedded worker lists its batches. vLLM counts what it is running, in its own metrics."""
    if engine.spec.kind == "embedded":
        response = await _ask(engine.replicas[0], "/activity")
        return {"batches": response.json()["batches"] if response else [], "vllm": None}
    readings = await asyncio.gather(*map(read_metrics, engine.replicas))
    samples = [sample for families in readings for family in families for sample in family.samples]
    running, waiting, cache = ([each.value for each in samples if each.name == name] for name in _VLLM_GAUGES)
    vllm = {"running": int(sum(running)), "waiting": int(sum(waiting)), "cache": max(cache, default=0)}
    return {"batches": [], "vllm": vllm if running else None}


async def _ask(replica: Replica, path: str) -> httpx.Response | None:
    if replica.status.state == "ready":
        with suppress(Lost, SetupError, TimeoutError):
            response = await asyncio.wait_for(replica.client.ask(path), 2)
            return response if response.is_success else None
    return None
