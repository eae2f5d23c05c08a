"""The app as others install it: `make run` on conda's Python, as a Space, and under uv from a wheel or a git URL."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from huggingface_hub import SpaceCard
from playwright.sync_api import expect

from harness.asking import as_wav, ask_aloud, clip, image, transcribe, words
from harness.servers import ROOT, free_port, running_app
from tests.browser.steps import finished_reply
from tests.fakes import serving

pytestmark = pytest.mark.install
UV = Path(sys.executable).with_name("uv")
# The make that runs the tests must not steer the one under test.
OUTSIDE_MAKE = {"MAKEFLAGS": "", "MAKELEVEL": "0"}


def run(*command, check=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | OUTSIDE_MAKE, **options)
    assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
    return done


def pip(environment, *arguments):
    return run(environment / "bin" / "python", "-m", "pip", "--disable-pip-version-check", *arguments).stdout


def conda_python(folder, version):
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge", f"python={version}")
    return folder / "bin" / "python"


def answers_a_spoken_question_about_a_picture_aloud(app):
    for path in ("/", "/page/main.js", "/page/examples/0/audio"):
        assert httpx.get(app.url + path).status_code == 200
    turn = ask_aloud(app.client(), image("house.png"), clip("colour.flac"))
    assert "red" in words(turn.text) and words(transcribe(app.client(), as_wav(turn.pcm)))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A fresh clone after a try with too old a Python, and then one with conda's, over another Python's .venv."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, clone := folder / "omnibooth")
    refusal = run("make", "run", f"PYTHON={conda_python(folder / 'old', '3.10')}", cwd=clone, check=False)
    assert refusal.stderr.startswith("Omnibooth needs Python 3.11 to 3.14, and this is 3.10")
    assert not (clone / ".venv").exists()
    run(sys.executable, "-m", "venv", clone / ".venv")
    run("make", "run", f"PYTHON={conda_python(folder / 'conda', '3.11')}", "ARGS=--help", cwd=clone)
    assert (clone / ".venv" / "bin" / "python").resolve().is_relative_to(folder / "conda")
    return clone


def test_make_run_on_condas_python_installs_no_cuda_and_runs_the_main_job(clone, tmp_path):
    packages = pip(clone / ".venv", "list")
    assert "+cpu" in packages and not any(word in packages for word in ("nvidia", "triton", "cuda"))
    command = ["sh", "-c", 'exec make run ARGS="$*"', "sh"]
    with running_app("cpu", tmp_path, command=command, cwd=clone, env=OUTSIDE_MAKE) as app:
        answers_a_spoken_question_about_a_picture_aloud(app)
        assert "Successfully installed" not in app.log


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    run(sys.executable, ROOT / "app.py", "space", "acme/booth", "--dry-run", folder)
    return folder


@pytest.fixture
def environment(clone, space):
    """The Space's requirements and what the Hub installs beside them, in the clone's .venv without the app."""
    gradio = f"gradio[oauth,mcp]=={SpaceCard.load(space / 'README.md').data.sdk_version}"
    pip(clone / ".venv", "uninstall", "--yes", "omnibooth")
    pip(clone / ".venv", "install", "--requirement", space / "pre-requirements.txt")
    pip(clone / ".venv", "install", "--no-compile", "--only-binary", ":all:", "-r", space / "requirements.txt", gradio)
    return clone / ".venv"


def test_the_space_runs_in_another_sites_frame_with_cookies_blocked(space, environment, tmp_path, visit):
    variables = {
        "SPACE_ID": "acme/booth",
        "SPACE_HOST": "acme-booth.hf.space",
        "SYSTEM": "spaces",
        "GRADIO_SSR_MODE": "true",
    }
    command = [environment / "bin" / "python", "app.py", "--host", "127.0.0.1"]
    site, port = FastAPI(), free_port()
    with running_app("cpu", tmp_path / "data", command=command, cwd=space, env=variables) as app, serving(site, port):
        site.get("/")(
            lambda: HTMLResponse(f'<iframe src="{app.url}" allow="microphone" width=1200 height=700></iframe>')
        )
        flags = [
            "--test-third-party-cookie-phaseout",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
        ]
        page = visit(f"http://localhost:{port}", flags=flags)
        frame = page.frame_locator("iframe")
        expect(frame.locator(".pill")).to_have_attribute("data-state", "ready")
        talk = frame.locator("#talk")
        assert talk.evaluate("() => { document.cookie = 'a=1; SameSite=None; Secure'; return document.cookie; }") == ""
        talk.get_by_role("button", name="What is the capital of France?").click()
        expect(finished_reply(talk, 0)).to_contain_text("Paris")
        page.frames[1].wait_for_function("played[0]?.ended")
        frame.get_by_role("tab", name="Voices").click()
        expect(frame.locator("blockquote")).to_contain_text("I agree")


def test_under_uv_a_wheel_runs_the_main_job_and_a_git_url_gives_the_same_files(space, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    run("git", "clone", "--quiet", ROOT, source)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    # uv reads none of pip's settings, so pip fetches the CPU build of torch for it.
    pip(
        Path(sys.prefix),
        "download",
        "--no-deps",
        "--retries",
        "2",
        "-d",
        tmp_path,
        "-r",
        space / "pre-requirements.txt",
    )
    run(UV, "venv", "--python", sys.executable, environment)
    install = [UV, "pip", "install", "--python", environment]
    # With uvloop there, uvicorn would take it, and no engine could start.
    run(*install, "--no-build", wheel, *tmp_path.glob("torch-*.whl"), "uvloop")
    with running_app("cpu", tmp_path / "data", command=[environment / "bin" / "omnibooth"], cwd=tmp_path) as app:
        answers_a_spoken_question_about_a_picture_aloud(app)
    assert pip(environment, "--version")  # with which the voice match gets its weights
    run(environment / "bin" / "omnibooth", "space", "acme/booth", "--gpu", "--dry-run", tmp_path / "space")

    shutil.rmtree(source / "build")
    run(*install, "--no-deps", "--target", tmp_path / "from-git", f"git+{source.as_uri()}")
    with zipfile.ZipFile(wheel) as files:
        for name in (name for name in files.namelist() if ".dist-info/" not in name):
            assert (tmp_path / "from-git" / name).read_bytes() == files.read(name), name


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("system", ["aarch64-apple-darwin", "x86_64-manylinux_2_28", "aarch64-manylinux_2_28"])
def test_every_package_has_a_wheel_for_the_oldest_systems_that_are_accepted(monkeypatch, system, python):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    flags = ["--python-platform", system, "--python-version", python, "--only-binary", ":all:"]
    pure_python = ["--no-binary", "antlr4-python3-runtime"]  # it has no wheel, and needs no compiler
    assert (
        "opencv-python-headless==" in run(UV, "pip", "compile", ROOT / "requirements.txt", *flags, *pure_python).stdout
    )
