"""Each undocumented Gradio name that ui/gradio_private.py uses still does what it is used for."""

import asyncio
import inspect
import runpy
from functools import cache
from pathlib import Path
from unittest.mock import create_autospec

import gradio as gr
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from gradio import networking

from backend.config.settings import Settings
from backend.errors import SetupError
from harness.servers import wait_until
from ui import gradio_private as private


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def app_of(handler, inputs, outputs):
    with gr.Blocks(analytics_enabled=False) as blocks:
        gr.Button().click(handler, inputs(), outputs(), api_name="run", queue=False)
    http = TestClient(gr.mount_gradio_app(FastAPI(), blocks, "/", ssr_mode=False))
    return blocks, http, lambda *data: http.post("/gradio_api/run/run", json={"data": data, "session_hash": "s"}).json()


def as_file(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def test_no_stub_file_is_written_beside_a_component(tmp_path, monkeypatch):
    (tmp_path / "dial.py").write_text("import gradio as gr\n\nclass Dial(gr.HTML):\n    EVENTS = ['change']\n")
    runpy.run_path(str(tmp_path / "dial.py"), run_name="dial")
    assert not list(tmp_path.glob("*.pyi"))
    # Gradio still goes through the name that is replaced.
    asked = []
    monkeypatch.setattr(private.component_meta, "create_or_modify_pyi", lambda _, name, __: asked.append(name))
    runpy.run_path(str(tmp_path / "dial.py"), run_name="dial")
    assert asked == ["Dial"]


def test_the_tunnel_is_asked_for_with_the_arguments_that_gradio_takes(monkeypatch):
    given = {}

    def tunnel(*arguments):
        given.update(signature.bind(*arguments).arguments)
        return "https://booth.example"

    signature = inspect.signature(networking.setup_tunnel)
    monkeypatch.setattr(networking, "setup_tunnel", tunnel)
    assert private.open_tunnel(Settings(port=7001)) == "https://booth.example"
    assert len(given.pop("share_token")) > 30
    defaults = {"share_server_address": None, "share_server_tls_certificate": None}
    assert given == {"local_host": "127.0.0.1", "local_port": 7001, **defaults}


def test_a_tunnel_that_fails_is_explained(monkeypatch):
    failing = create_autospec(networking.setup_tunnel, side_effect=RuntimeError("No route"))
    monkeypatch.setattr(networking, "setup_tunnel", failing)
    with pytest.raises(SetupError, match="No route"):
        private.open_tunnel(Settings())


def test_the_queue_takes_its_size_from_the_allowed_number_of_events():
    blocks = gr.Blocks(analytics_enabled=False)
    private.allow_events_at_once(blocks, 123)
    assert blocks.queue()._queue.max_thread_count == 123


def test_an_idle_queue_sleeps_as_long_as_it_is_told_to(monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    private.poll_the_queue_slowly(blocks := gr.Blocks(analytics_enabled=False))
    with TestClient(gr.mount_gradio_app(FastAPI(), blocks, "/", ssr_mode=False)):
        wait_until(lambda: len(pauses) > 5)
    assert min(pauses) == 0.025


def test_a_forgotten_session_starts_afresh():
    state = cache(lambda: gr.State(0))
    blocks, _, run = app_of(lambda count: [count + 1] * 2, lambda: [state()], lambda: [state(), gr.Number()])
    assert [run(None)["data"][1] for _ in range(2)] == [1, 2]
    private.forget_session(blocks, "s")
    assert "s" not in blocks.state_holder.time_last_used
    assert run(None)["data"][1] == 1


def test_the_cache_folder_is_where_gradio_puts_uploads(folder):
    _, http, _ = app_of(lambda: None, list, list)
    (path,) = http.post("/gradio_api/upload", files={"files": ("a.txt", b"a")}).json()
    assert Path(path).parent.parent == private.cache_folder() == folder.resolve()


def test_only_a_file_that_a_stock_component_gave_is_an_output(tmp_path):
    (made := tmp_path / "made.txt").write_text("a")
    blocks, _, run = app_of(lambda: str(made), list, lambda: [gr.File()])
    assert private.is_an_output(blocks, Path(run()["data"][0]["path"]))
    assert not private.is_an_output(blocks, made)


def test_files_are_checked_before_gradio_looks_at_them(tmp_path):
    def refuse(paths, request):
        raise gr.Error(f"{paths} {request.session_hash}", print_exception=False)

    blocks, _, run = app_of(lambda _: None, lambda: [gr.Textbox()], list)
    private.check_files_first(blocks, refuse)
    assert run([{"nested": as_file(tmp_path / "a")}])["error"] == f"{[str(tmp_path / 'a')]} s"


def test_an_untouched_file_is_neither_copied_nor_recorded(tmp_path):
    (made := tmp_path / "made.txt").write_text("a")
    blocks, _, run = app_of(lambda: str(made), list, lambda: [private.UntouchedFile()])
    assert run()["data"][0]["path"] == str(made)
    assert not private.is_an_output(blocks, made)


def test_a_file_or_url_reaches_its_handler_as_it_was_given(folder):
    blocks, _, run = app_of(lambda given: given, lambda: [private.FileOrUrl()], lambda: [gr.Textbox()])
    assert run("data:,a")["data"] == ["data:,a"]
    assert run(as_file(folder / "a" / "b"))["data"] == [str(folder / "a" / "b")]
    assert blocks.get_api_info()["named_endpoints"]["/run"]["parameters"][0]["type"] == {"type": "string"}
