"""An engine's own numbers. An engine that is not answering has none, and its state says why."""

import asyncio
from contextlib import suppress

import httpx
from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from backend.engines.client import Lost
from backend.engines.engine import Replica
from backend.errors import SetupError


async def read_metrics(replica: Replica) -> list[Metric]:
    response = await _ask(replica, "/metrics")
    with suppress(ValueError):
        return list(text_string_to_metric_families(response.text)) if response else []
    return []


async def _ask(replica: Replica, path: str) -> httpx.Response | None:
    if replica.status.state == "ready":
        with suppress(Lost, SetupError, TimeoutError):
            response = await asyncio.wait_for(replica.client.ask(path), 2)
            return response if response.is_success else None
    return None
