"""Real servers for tests: the app as its owner starts it, in a process of its own."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import httpx
import openai
import psutil

from backend.config.profile import load_profile

ROOT = Path(__file__).parents[1]
_PORTS = range(20_000, 32_000)
# Suites that run side by side start far apart.
_PORTS_IN_TURN = islice(cycle(_PORTS), os.getpid() * 997 % len(_PORTS), None)


def free_port():
    """In turn, from below the range that the system gives out: one of those may be taken again before it is bound."""
    for port in islice(_PORTS_IN_TURN, len(_PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError(f"No port is free in {_PORTS}.")


def wait_until(condition, seconds=60, what="a condition"):
    """The limit only ends a test that would hang. It is no measure of speed."""
    give_up_at = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def write_profile(folder, **engines):
    path = Path(folder, "profile.toml")
    lines = []
    for name, keys in engines.items():
        lines += [f"[engines.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    path.write_text("\n".join(lines))
    return path


def cpu_engines(*names):
    """These engines of the cpu profile, for `write_profile`."""
    return {name: load_profile("cpu").engines[name].model_dump(exclude_unset=True) for name in names}


def run_command(*flags, **variables):
    command, environment = [sys.executable, ROOT / "app.py", *flags], os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, timeout=900, env=environment)


@dataclass
class App:
    url: str
    process: subprocess.Popen
    data_dir: Path

    @property
    def log(self):
        return (self.data_dir / "output.log").read_text()

    def client(self, visitor="a-visitor"):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=visitor, max_retries=0, timeout=900)

    def health(self):
        assert self.process.poll() is None, self.log
        try:
            return httpx.get(f"{self.url}/health", timeout=30, verify=False).json()
        except httpx.TransportError:
            return None

    def wait_until_ready(self, seconds=900):
        def ready():
            health = self.health()
            assert not health or all(e["state"] != "failed" for e in health["engines"].values()), health
            time.sleep(0.2)
            return health and health["status"] == "ready"

        wait_until(ready, seconds, "every engine")

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def engine_process(self, name):
        return next(child for child in self.children() if child.status() != "zombie" and name in child.cmdline())


@contextmanager
def running_app(profile, data_dir, *flags, env=None, command=None, cwd=None, ready=True):
    data_dir, port = Path(data_dir), free_port()
    data_dir.mkdir(parents=True, exist_ok=True)
    arguments = ["--profile", str(profile), "--port", str(port), "--data-dir", str(data_dir), *flags]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    with (data_dir / "output.log").open("w") as log:
        process = subprocess.Popen(
            [*(command or [sys.executable, ROOT / "app.py"]), *arguments],
            stdout=log,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd=cwd,
        )
    app = App(f"{'https' if '--tls-cert' in flags else 'http'}://127.0.0.1:{port}", process, data_dir)
    try:
        wait_until(app.health, 120, "the port")
        if ready:
            app.wait_until_ready()
        yield app
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            raise


@contextmanager
def running_server(command_for_port, path="/health", env=None):
    """Any other program that serves HTTP. Gives its URL once it answers."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    with subprocess.Popen(command_for_port(str(port)), cwd=ROOT, env=os.environ | (env or {})) as process:

        def answers():
            assert process.poll() is None, "the server ended"
            try:
                return httpx.get(url + path).is_success
            except httpx.TransportError:
                return False

        try:
            wait_until(answers, 600, "the server")
            yield url
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()
