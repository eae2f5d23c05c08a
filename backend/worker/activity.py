"""The worker's batch statistics, for /metrics and the engine room."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram


@dataclass
class Batch:
    started: float  # Unix time
    seconds: float
    lengths: list[float]
    unit: str


class Activity:
    def __init__(self) -> None:
        self.recent: deque[Batch] = deque(maxlen=400)
        self.registry = CollectorRegistry()
        self._sizes = Histogram(
            "omnibooth_batch_size", "Requests in a batch", buckets=(1, 2, 4, 8, 16, 32), registry=self.registry
        )
        self._content = Counter("omnibooth_batch_content", "Real input in batches", ["unit"], registry=self.registry)
        self._padding = Counter("omnibooth_batch_padding", "Padding in batches", ["unit"], registry=self.registry)
        self.reused_tokens = Counter(
            "omnibooth_reused_tokens", "Prompt tokens taken from the prefix cache", registry=self.registry
        )

    @contextmanager
    def batch(self, lengths: Sequence[float], unit: str, padded_to: float | None = None) -> Iterator[None]:
        started = time.time()
        yield
        self.recent.append(Batch(started, time.time() - started, [round(n, 2) for n in lengths], unit))
        self._sizes.observe(len(lengths))
        self._content.labels(unit).inc(sum(lengths))
        self._padding.labels(unit).inc(padded_to * len(lengths) - sum(lengths) if padded_to else 0)
