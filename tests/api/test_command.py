"""The command line: starting, and what is refused at the start."""

import socket

import pytest

from backend.api.serving import take_port
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.errors import SetupError
from harness.servers import cpu_engines, free_port, run_command, running_app, wait_until, write_profile


@pytest.mark.owner
@pytest.mark.parametrize(
    ("flags", "cure"),
    [(["--port", "many"], "port"), (["--auth", "alone"], "USER:PASSWORD"), (["--profile", "tpu"], "cpu")],
)
def test_a_bad_flag_gets_one_sentence(flags, cure):
    run = run_command("--port", str(free_port()), *flags)
    assert run.returncode == 1
    assert cure in run.stderr
    assert "Traceback" not in run.stderr


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run_command("--port", str(taken.getsockname()[1])).stderr


@pytest.mark.slow
def test_a_model_that_cannot_load_leaves_the_app_up_and_says_why(tmp_path):
    profile = write_profile(tmp_path, broken={"role": "respond", "kind": "embedded", "model": str(tmp_path)})
    with running_app(profile, tmp_path / "data", ready=False) as app:
        wait_until(lambda: app.health()["engines"]["broken"]["state"] == "failed")
        assert "config.json" in app.health()["engines"]["broken"]["detail"]


@pytest.mark.slow
def test_a_revision_that_the_hub_lacks_is_refused_and_not_swapped_for_the_newest(tmp_path):
    piper = cpu_engines("piper")["piper"] | {"revision": "0" * 40}
    run = run_command("download", "--profile", write_profile(tmp_path, piper=piper), "--data-dir", tmp_path)
    assert (run.returncode, "piper: failed" in run.stdout) == (1, True)


@pytest.mark.parametrize(
    ("line", "cure"), [('accent = "red; x"', "#0a7d5a"), ('logo = "gone.png"', "gone.png"), ('titel = "A"', '"titel"')]
)
def test_a_bad_showcase_file_names_its_key(tmp_path, line, cure):
    (tmp_path / "show.toml").write_text(line)
    with pytest.raises(SetupError, match=cure):
        load_showcase(tmp_path / "show.toml")


def test_a_small_response_does_not_wait_behind_its_headers():
    with (
        take_port(Settings(port=free_port())) as port,
        socket.create_connection(port.getsockname()),
        port.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
