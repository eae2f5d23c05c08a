"""The app as others install it, outside the checkout: as a Space, from a wheel, and from a git URL."""

import subprocess
import sys
import zipfile

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from huggingface_hub import SpaceCard
from playwright.sync_api import expect

from harness.asking import ask_aloud, clip, image, words
from harness.servers import ROOT, free_port, running_app
from tests.browser.steps import finished_reply
from tests.fakes import serving

pytestmark = pytest.mark.install


def run(*command):
    subprocess.run([str(part) for part in command], check=True)


def pip(environment, *arguments):
    run(environment / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    run(sys.executable, ROOT / "app.py", "space", "acme/booth", "--dry-run", folder)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory, space):
    """A clean one, with the Space's requirements and what the Hub installs beside them."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    gradio = f"gradio[oauth,mcp]=={SpaceCard.load(space / 'README.md').data.sdk_version}"
    pip(
        folder, "install", "--no-compile", "--only-binary", ":all:", "--requirement", space / "requirements.txt", gradio
    )
    return folder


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


def test_a_wheel_and_a_git_url_each_run_the_main_job(environment, space, tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "source")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", tmp_path / "source")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    # The environment is shared to save minutes, so this shows that the wheel would bring the same.
    with zipfile.ZipFile(wheel) as files:
        metadata = files.read(next(name for name in files.namelist() if name.endswith("/METADATA"))).decode()
    pins = [line.split()[0] for line in (space / "requirements.txt").read_text().splitlines() if line[0] != "#"]
    assert all(f"Requires-Dist: {pin}\n" in metadata for pin in pins)

    for number, source in enumerate([wheel, f"git+{(tmp_path / 'source').as_uri()}"]):
        pip(environment, "install", source)
        command = [environment / "bin" / "omnibooth"]
        with running_app("cpu", tmp_path / "data", command=command, cwd=tmp_path) as app:
            for path in ("/", "/page/main.js", "/page/examples/0/audio"):
                assert httpx.get(app.url + path).status_code == 200
            turn = ask_aloud(app.client(), image("house.png"), clip("colour.flac"))
            assert ("red" in words(turn.text), bool(turn.pcm)) == (True, True)
        run(*command, "space", "acme/booth", "--gpu", "--dry-run", tmp_path / f"space-{number}")
        pip(environment, "uninstall", "--yes", "omnibooth")
