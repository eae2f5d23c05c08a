"""The command line: starting, doctor and space."""

import os
import re
import shutil
import socket
import subprocess
import sys
from unittest.mock import create_autospec

import pytest
from huggingface_hub import HfApi, SpaceCard

from backend.commands import space
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.errors import SetupError
from tests.fakes import fake_responder, gated_hub
from tests.samples import example
from tests.servers import ROOT, free_port, running_app, wait_until, write_profile


def start(*flags, **variables):
    command = [sys.executable, ROOT / "app.py", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | variables)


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


def test_doctor_runs_a_turn_through_each_engine_and_its_status_tells_the_result(tmp_path):
    cpu = load_profile("cpu").engines
    engines = {name: cpu[name].model_dump(exclude_unset=True) for name in ("whisper", "piper")}
    chat = fake_responder("Paris.").start()
    engines["chat"] = chat.spec().model_dump(exclude_unset=True)
    flags = ["doctor", "--profile", write_profile(tmp_path, **engines), "--data-dir", tmp_path]
    healthy = start(*flags, "--port", str(free_port()))
    assert healthy.returncode == 0, healthy.stdout + healthy.stderr
    assert all(said in healthy.stdout for said in ("capital of France", "spoke for", "'Paris.'", "warn Phones"))

    chat.stop()
    write_profile(tmp_path, chat=engines["chat"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ill = start(*flags, "--port", str(taken.getsockname()[1]))
    assert ill.returncode == 1
    assert re.search(r"FAIL Port.*--port(.|\n)*FAIL Engine chat.*Check that it runs", ill.stdout)


def test_doctor_finds_a_gated_model_without_downloading(tmp_path):
    profile = write_profile(tmp_path, chat={"role": "respond", "kind": "embedded", "model": "maker/gated"})
    with gated_hub(tmp_path) as variables:
        run = start("doctor", "--profile", profile, "--data-dir", tmp_path, "--port", str(free_port()), **variables)
    assert run.returncode == 1
    assert re.search("FAIL Model of chat.*gated.*HF_TOKEN", run.stdout)


@pytest.mark.parametrize(
    ("line", "cure"), [('accent = "red; x"', "#0a7d5a"), ('logo = "gone.png"', "gone.png"), ('titel = "A"', '"titel"')]
)
def test_a_bad_showcase_file_names_its_key(tmp_path, line, cure):
    (tmp_path / "show.toml").write_text(line)
    with pytest.raises(SetupError, match=cure):
        load_showcase(tmp_path / "show.toml")


def test_a_dry_run_writes_a_gpu_space_with_the_owners_showcase_and_no_secret(tmp_path):
    shutil.copy(example("house.png"), tmp_path / "logo.png")
    (tmp_path / "show.toml").write_text('title = "Acme: live"\nlogo = "logo.png"')
    folder = tmp_path / "space"
    flags = [
        "space",
        "acme/booth",
        "--gpu",
        "--showcase",
        tmp_path / "show.toml",
        "--auth",
        "me:hunter2",
        "--dry-run",
        folder,
    ]
    run = start(*flags)
    assert ("OMNIBOOTH_AUTH" in run.stdout, "hunter2" in run.stdout) == (True, False)
    matter = SpaceCard.load(folder / "README.md").data
    assert (matter.title, matter.sdk, matter.app_port) == ("Acme: live", "docker", 7860)
    copied = re.findall(r"^COPY --chown=booth (\S+)", (folder / "Dockerfile").read_text(), re.MULTILINE)
    assert copied and all((folder / name).exists() for name in copied)
    assert load_showcase(folder / "assets" / "showcase.toml").logo.is_relative_to(folder)
    assert "not an empty folder" in start(*flags).stderr


def test_publishing_locks_the_space_before_it_uploads_the_dry_runs_files(tmp_path, monkeypatch):
    def files_of(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    hub, uploaded = create_autospec(HfApi), []  # so a call that the real client would not take fails here too
    hub.return_value.upload_folder.side_effect = lambda folder_path, **_: uploaded.append(files_of(folder_path))
    monkeypatch.setattr(space, "HfApi", hub)
    monkeypatch.setenv("HF_TOKEN", "a-token")
    for dry_run in (None, tmp_path):
        space.space(Settings(api_key="key"), "acme/booth", gpu=False, private=False, dry_run=dry_run)
    calls = [name for name, *_ in hub.return_value.method_calls]
    assert calls == ["create_repo", "add_space_secret", "add_space_variable", "upload_folder"]
    assert uploaded == [files_of(tmp_path)]
