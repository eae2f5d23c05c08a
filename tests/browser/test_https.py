import subprocess

import pytest
from playwright.sync_api import expect

from harness.samples import speech
from harness.servers import running_app, write_profile
from tests.browser.steps import (
    finished_reply,
    open_tab,
    record,
)
from tests.fakes import fake_listener, fake_responder


@pytest.mark.page
def test_over_https_another_name_gets_a_microphone_and_a_code_to_join_by(tmp_path, visit):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=booth.test".split()
    subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    engines = {"ears": fake_listener().start(), "chat": fake_responder().start()}
    profile = write_profile(
        tmp_path, **{name: each.spec().model_dump(exclude_unset=True) for name, each in engines.items()}
    )
    with running_app(profile, tmp_path / "data", "--tls-cert", certificate, "--tls-key", key) as app:
        address = app.url.replace("127.0.0.1", "booth.test")
        flags = ["--host-resolver-rules=MAP booth.test 127.0.0.1", "--no-proxy-server"]
        page = visit(address, says=speech(), flags=flags, ignore_https_errors=True)
        record(tab := open_tab(page, "Talk"), 2)
        expect(finished_reply(tab, 0)).to_contain_text("This is the answer.")
        page.get_by_role("button", name="Join on your phone").click()
        expect(page.get_by_role("dialog")).to_contain_text(address)
        expect(page.get_by_alt_text("QR code")).to_be_visible()
    for engine in engines.values():
        engine.stop()
