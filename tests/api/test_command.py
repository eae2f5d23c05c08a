"""What the owner is told when the app cannot start."""

import socket
import subprocess
import sys

import pytest

from tests.servers import ROOT, free_port, running_app, wait_until, write_profile


def start(*flags):
    return subprocess.run([sys.executable, ROOT / "app.py", *flags], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("flags", "cure"),
    [(["--port", "many"], "port"), (["--auth", "alone"], "USER:PASSWORD"), (["--profile", "tpu"], "cpu")],
)
def test_a_bad_flag_gets_one_sentence(flags, cure):
    run = start("--port", str(free_port()), *flags)
    assert run.returncode == 1
    assert cure in run.stderr
    assert "Traceback" not in run.stderr


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in start("--port", str(taken.getsockname()[1])).stderr


def test_a_model_that_cannot_load_leaves_the_app_up_and_says_why(tmp_path):
    profile = write_profile(tmp_path, broken={"role": "respond", "kind": "embedded", "model": str(tmp_path)})
    with running_app(profile, tmp_path / "data", ready=False) as app:
        wait_until(lambda: app.health()["engines"]["broken"]["state"] == "failed")
        assert "config.json" in app.health()["engines"]["broken"]["detail"]
