"""Runs child processes, each in its own process group. Logs their output, and makes sure that they are killed."""

import asyncio
import logging
import logging.handlers
import os
import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from backend.errors import SetupError


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, str] = field(default_factory=dict)  # the owner's environment overrides these

    def variables(self) -> dict[str, str]:
        # Make CUDA number the cards by bus, as nvidia-smi does. Its default is by speed.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", **self.defaults, **os.environ, **self.environment}


def our_module(module: str, *arguments: str) -> Command:
    root = str(Path(__file__).parents[2])
    environment = {
        "PYTHONPATH": os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")])),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOKENIZERS_PARALLELISM": "false",
        # Workers share the cores, so a thread that spins while it waits takes time from another.
        "GOMP_SPINCOUNT": "10000",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return Command([sys.executable, "-P", "-m", module, *arguments], environment)


@dataclass
class Child:
    process: asyncio.subprocess.Process
    last_lines: deque[str]


def run_to_its_end(command: Command, seconds: float) -> tuple[int, str]:
    """Runs a command, and returns its exit status and its error output. It does not outlive this process."""
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command.arguments, env=command.variables(), process_group=0, **options) as process,
        _killed_afterwards(process.pid),
    ):
        errors = process.communicate(timeout=seconds)[1]
    return process.returncode, errors.decode(errors="replace")


@contextmanager
def _killed_afterwards(group: int) -> Iterator[None]:
    _tell_reaper(f"+{group}")
    try:
        yield
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        _tell_reaper(f"-{group}")


def _tell_reaper(line: str) -> None:
    pipe = _reaper().stdin
    assert pipe
    with suppress(BrokenPipeError):
        pipe.write(f"{line}\n".encode())


@cache
def _reaper() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-IS", str(Path(__file__).with_name("reaper.py"))]
    silent = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, bufsize=0, process_group=0)


class Children:
    def __init__(self, log_folder: Path) -> None:
        self._log_folder = log_folder

    def log_file(self, name: str) -> Path:
        return self._log_folder / f"{name}.log"

    @asynccontextmanager
    async def run(self, name: str, command: Command, on_line: Callable[[str], None]) -> AsyncIterator[Child]:
        """Start a command. On leaving, it and everything that it started are killed."""
        try:
            process = await asyncio.create_subprocess_exec(
                *command.arguments,
                env=command.variables(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
        except OSError as error:
            raise SetupError(f"{command.arguments[0]} cannot be run: {error.strerror}.") from error
        last_lines: deque[str] = deque(maxlen=400)
        reading = asyncio.create_task(self._read(name, process, last_lines, on_line))
        try:
            with _killed_afterwards(process.pid):
                yield Child(process, last_lines)
        finally:
            await asyncio.wait([reading, asyncio.create_task(process.wait())], timeout=10)
            reading.cancel()

    async def finish(self, name: str, command: Command, on_line: Callable[[str], None]) -> tuple[int, list[str]]:
        """Run a command to completion, and return its exit status and last lines of output."""
        async with self.run(name, command, on_line) as child:
            status = await child.process.wait()
        return status, list(child.last_lines)

    async def _read(
        self, name: str, process: asyncio.subprocess.Process, last_lines: deque[str], on_line: Callable[[str], None]
    ) -> None:
        assert process.stdout
        self._log_folder.mkdir(parents=True, exist_ok=True)
        file = logging.handlers.RotatingFileHandler(
            self.log_file(name), maxBytes=5_000_000, backupCount=1, encoding="utf-8"
        )
        pending = b""
        try:
            while chunk := await process.stdout.read(65536):
                *lines, pending = re.split(rb"[\r\n]", pending[-65536:] + chunk)  # progress bars end in \r
                for line in filter(None, (line.decode(errors="replace") for line in lines)):
                    file.emit(logging.makeLogRecord({"msg": line}))
                    last_lines.append(line)
                    on_line(line)
        finally:
            file.close()
