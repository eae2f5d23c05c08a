"""Compare, the Engine room, branding, booth mode, and the page as a whole."""

import shutil

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from backend.answering.identity import Identity
from harness.samples import example
from harness.servers import ROOT, free_port, wait_until
from tests.browser.conftest import ADA
from tests.browser.steps import (
    as_file,
    draft,
    finished_reply,
    open_tab,
    press,
    type_and_send,
    upload_sound,
)
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker, serving


@pytest.mark.slow
def test_two_real_models_answer_one_clip_side_by_side(cpu_app, visit):
    tab = open_tab(visit(cpu_app.url), "Compare")
    press(tab, "What is the capital of France?")
    expect(tab.locator(".transcript")).to_contain_text("France", ignore_case=True)
    for side, engine in enumerate(["smollm", "smolvlm"]):
        expect(finished_reply(tab, side)).to_have_attribute("data-engine", engine)
        expect(finished_reply(tab, side)).to_contain_text("Paris")
        expect(finished_reply(tab, side)).to_contain_text("First word in")


@pytest.mark.slow
def test_the_engine_room_shows_a_crowd_being_batched_and_none_of_its_words(cpu_app, visit):
    page = visit(cpu_app.url)
    tab = open_tab(page, "Engine room")
    press(tab, "Simulate a crowd of 8")
    page.wait_for_function("document.querySelector('[data-engine=smollm] .steps')?.dataset.most > 2")
    expect(tab.locator("[data-engine=whisper] .batch:has(.bar + .bar)").first).to_be_visible()
    expect(tab.get_by_role("status")).to_contain_text("8 answers began")
    expect(tab.get_by_role("row", name="Designed from a description")).to_contain_text("No model here")
    expect(tab).not_to_contain_text("France")


@pytest.mark.page
@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 375)])
def test_every_tab_is_accessible_fits_the_screen_and_asks_no_other_host(tmp_path, visit, scheme, width):
    engines = {"ears": fake_listener(ADA.text), "one": fake_responder(), "two": fake_responder(family="vision")}
    engines |= {"presets": fake_speaker(), "clone": fake_cloner()}
    with app_with(tmp_path, engines, page=True, api_key="key") as app:
        login = {"username": "", "password": "key"}
        page = visit(
            "about:blank", color_scheme=scheme, viewport={"width": width, "height": 667}, http_credentials=login
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(app.url)
        open_tab(page, "Talk")
        page.reload()
        expect(draft(open_tab(page, "Talk"))).to_have_value("")
        expect(page.get_by_text("Click to Upload")).to_have_count(0)  # the endpoints' components
        page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())

        def check():
            page.mouse.move(0, 0)
            # Half way through a fade, colours are not the page's own.
            page.wait_for_function(
                "document.getAnimations().every((each) => each.playState !== 'running'"
                " || each.effect.getTiming().iterations === Infinity)"
            )
            found = page.evaluate("axe.run('#booth')")["violations"]
            assert [
                (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        for label in ("Talk", "Pictures", "Compare"):
            tab = open_tab(page, label)
            check()
            page.locator(".pill").click()
            expect(page.get_by_role("list", name="Models")).to_be_in_viewport(ratio=1)
            expect(tab.locator(".mic")).to_be_in_viewport(ratio=1)
            page.locator(".pill").click()
            tab.locator(".example").first.click()
            finished_reply(tab, 0)
            expect(page.get_by_role("option")).to_have_count(0)  # the focus has not opened a picker
            check()
            expect(tab.locator(".mic")).to_be_in_viewport(ratio=1)
            assert draft(tab).evaluate("(field) => field.scrollHeight <= field.clientHeight + 2")  # its placeholder
        press(tab := open_tab(page, "Transcribe"), "Try an example")
        expect(tab.locator(".marked")).to_be_visible()
        check()
        tab = open_tab(page, "Voices")
        tab.get_by_label("This is my voice").check()
        upload_sound(tab, as_file("me.wav", ADA.wav))
        expect(tab.get_by_label("Words heard")).to_be_visible()
        check()
        expect(open_tab(page, "Engine room").locator(".lane")).to_have_count(5)
        page.locator(".pill").click()
        check()
    assert [url for url in requests if not url.startswith((app.url, "data:", "blob:"))] == []


@pytest.mark.page
def test_a_showcase_file_brands_the_page_and_booth_mode_forgets_each_visitor(tmp_path, visit):
    shutil.copy(example("house.png"), tmp_path / "our logo.png")
    (showcase := tmp_path / "show.toml").write_text(r"""
        title = "<b>Acme</b> ${1+1} {{x}} `a` \\n @children"
        logo = "our logo.png"
        accent = "#fc0"
        system_prompt = "You sell anvils."
        tabs = ["talk", "voices", "compare"]
        booth_mode = true
        idle_seconds = 6
        examples = [{ label = "How heavy is it?" }]
    """)
    engines = {"ears": fake_listener(ADA.text), "chat": (chat := fake_responder()), "clone": fake_cloner()}
    with app_with(tmp_path / "data", engines, page=True, showcase=showcase) as app:
        page = visit(app.url)
        expect(page.get_by_role("heading", level=1)).to_have_text(r"<b>Acme</b> ${1+1} {{x}} `a` \n @children")
        expect(page.get_by_role("tab")).to_have_text(["Talk", "Voices"])  # one responder has nothing to compare with
        expect(page.locator("img.mark")).to_have_js_property("naturalWidth", 1024)
        expect(page.locator("#talk .mic")).to_have_css("background-color", "rgb(255, 204, 0)")
        for leaves_by_button in (True, False):
            voices = open_tab(page, "Voices")
            voices.get_by_label("This is my voice").check()
            upload_sound(voices, as_file("me.wav", ADA.wav))
            expect(voices.get_by_label("Words heard")).to_be_visible()
            talk = open_tab(page, "Talk")
            talk.get_by_role("button", name="How heavy is it?").click()
            finished_reply(talk, 0)
            assert [message["content"] for message in chat.requests[-1]["messages"]] == [
                "You sell anvils.\n"
                + Identity(app.booth.showcase, app.booth.settings, [*app.fleet.engines.values()]).facts(),
                "How heavy is it?",
            ]
            if leaves_by_button:
                page.get_by_role("button", name="Next visitor").click()
            expect(talk.locator(".question")).to_have_count(0)
            assert not list(app.data_dir.glob("voices/*"))


@pytest.mark.page
def test_another_sites_page_can_neither_send_to_a_local_booth_nor_frame_it(tmp_path, visit):
    site, port, chat = FastAPI(), free_port(), fake_responder()
    with app_with(tmp_path, {"chat": chat}, page=True) as app, serving(site, port):
        site.get("/")(lambda: HTMLResponse(f'<iframe src="{app.url}"></iframe>'))
        page = visit(f"http://localhost:{port}")
        body = '{"messages": [{"role": "user", "content": "Hi"}]}'
        send = "([url, body]) => fetch(url, { method: 'POST', mode: 'no-cors', body }).then(() => {}, () => {})"
        page.evaluate(send, [f"{app.url}/v1/chat/completions", body])
        assert not chat.requests
        assert page.frames[1].url != f"{app.url}/"

        page.goto(app.url)
        type_and_send(open_tab(page, "Talk"), "Hi")
        wait_until(lambda: chat.requests)
        page.get_by_role("button", name="Join on your phone").click()
        expect(page.get_by_role("dialog")).to_contain_text("this machine only")
