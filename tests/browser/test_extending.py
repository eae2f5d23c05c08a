"""Adding a tab as the docs say, with the app running in reload mode."""

import re
import shutil
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from harness.samples import example
from harness.servers import ROOT, free_port, wait_until, write_profile
from tests.browser.steps import (
    finished_reply,
    open_tab,
    type_and_send,
)
from tests.fakes import fake_responder

pytestmark = pytest.mark.page


def test_the_documented_tab_appears_by_itself_and_the_conversation_stays(tmp_path, visit):
    for folder in ("assets", "backend", "ui"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "app.py", tmp_path)
    (code,) = re.findall(r'```python\n("""ui/tabs/.*?)```', (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    chat, port = fake_responder(family="vision").start(), free_port()
    profile = write_profile(tmp_path, chat=chat.spec().model_dump(exclude_unset=True))
    flags = ["--profile", profile, "--port", str(port), "--data-dir", tmp_path / "data", "--reload"]
    with subprocess.Popen([sys.executable, "app.py", *flags], cwd=tmp_path) as app:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            type_and_send(talk := open_tab(page := visit(f"http://127.0.0.1:{port}"), "Talk"), "Before.")
            finished_reply(talk, 0)
            with page.expect_event("load"):
                (tmp_path / "ui/tabs/describe.py").write_text(code)
            expect(talk.locator(".question")).to_have_text("Before.")
            (tab := open_tab(page, "Describe")).locator("input[type=file]").set_input_files(example("house.png"))
            expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
            assert "data:image" in str(chat.requests[-1])
            for picture in tab.locator("img").all():
                expect(picture).to_have_js_property("naturalWidth", 1024)
        finally:
            app.terminate()
            chat.stop()
