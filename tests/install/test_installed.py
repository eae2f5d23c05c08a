"""The package as a user installs it, outside the checkout."""

import subprocess
import sys

import httpx
import pytest

from tests.asking import ask_aloud, clip, image, words
from tests.servers import ROOT, running_app

pytestmark = pytest.mark.install


def run(*command):
    subprocess.run([str(part) for part in command], check=True)


def does_the_main_job(environment, folder):
    command = [environment / "bin" / "omnibooth"]
    with running_app("cpu", folder / "data", command=command, cwd=folder) as app:
        for path in ("/", "/page/talk.js", "/page/examples/0/audio"):
            assert httpx.get(app.url + path).status_code == 200
        turn = ask_aloud(app.client(), image("house.png"), clip("colour.flac"))
        assert "red" in words(turn.text)
        assert turn.pcm


def test_a_wheel_and_a_git_url_each_run_the_main_job(tmp_path):
    environment = tmp_path / "environment"
    pip = [environment / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    run("git", "clone", "--quiet", ROOT, tmp_path / "source")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", tmp_path / "source")
    run(sys.executable, "-m", "venv", environment)
    run(*pip, "install", "--no-compile", *(tmp_path / "dist").glob("*.whl"))
    does_the_main_job(environment, tmp_path)

    run(*pip, "uninstall", "--yes", "omnibooth")
    run(*pip, "install", f"git+{(tmp_path / 'source').as_uri()}")
    does_the_main_job(environment, tmp_path)
