"""A lock between threads and between booths, which may share one data volume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a hidden lock file beside `path`. It raises OSError, and must not be taken twice by one thread."""
    with FileLock(path.with_name(f".{path.name}.lock"), timeout=30, poll_interval=0.005):
        yield
