"""The booth in numbers, for Prometheus. Nothing that a visitor said is in them."""

import asyncio
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from backend.engines.fleet import Fleet
from backend.engines.readings import read_metrics
from backend.scheduling.scheduler import Scheduler

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
# Each stage ends at a milestone, and starts at the latest of these that came before it.
_STAGES = {
    "waiting": ("admitted", ()),
    "listening": ("heard", ("admitted",)),
    "thinking": ("first_word", ("admitted", "heard")),
    "writing": ("written", ("first_word",)),
    "voicing": ("first_sound", ("admitted", "first_word")),
    "first_sound": ("first_sound", ()),
    "turn": ("done", ()),
}


class Metrics:
    def __init__(self, fleet: Fleet, scheduler: Scheduler) -> None:
        self._fleet, self._scheduler = fleet, scheduler
        self._registry = registry = CollectorRegistry()
        self._turns = Counter("omnibooth_turns", "Turns, by how they ended", ["outcome"], registry=registry)
        self._stages = Histogram("omnibooth_stage_seconds", "Latency", ["stage"], buckets=_SECONDS, registry=registry)
        self._from_workers: list[Metric] = []
        ProcessCollector(registry=registry)
        registry.register(self)

    def record(self, outcome: str, milestones: dict[str, float]) -> None:
        self._turns.labels(outcome).inc()
        for stage, (end, starts) in _STAGES.items():
            if (ended := milestones.get(end)) is not None:
                began = max(
                    (milestones[start] for start in starts if milestones.get(start, ended + 1) <= ended), default=0
                )
                self._stages.labels(stage).observe(ended - began)

    async def exposition(self) -> bytes:
        workers = [engine for engine in self._fleet.engines.values() if engine.kind.is_our_worker]
        readings = await asyncio.gather(*(read_metrics(engine.replicas[0]) for engine in workers))
        merged: dict[str, Metric] = {}
        for engine, families in zip(workers, readings, strict=True):
            for family in families:
                into = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    into.add_sample(sample.name, {"engine": engine.name, **sample.labels}, sample.value)
        self._from_workers = [family for name, family in merged.items() if not name.endswith("_created")]
        return generate_latest(self._registry)

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("omnibooth_turns_running", "Turns in flight", len(self._scheduler.running))
        yield GaugeMetricFamily("omnibooth_queue_depth", "Turns in the queue", len(self._scheduler.queue))
        ready = GaugeMetricFamily("omnibooth_engine_ready", "Replicas that are ready", labels=["engine"])
        load = GaugeMetricFamily("omnibooth_engine_requests", "Requests in flight", labels=["engine"])
        restarts = CounterMetricFamily("omnibooth_engine_restarts", "Restarts", labels=["engine"])
        for name, engine in self._fleet.engines.items():
            ready.add_metric([name], sum(replica.status.state == "ready" for replica in engine.replicas))
            load.add_metric([name], engine.load)
            restarts.add_metric([name], engine.restarts)
        yield from (ready, load, restarts, *self._from_workers)
