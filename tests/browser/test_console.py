"""The operator's console beside a visitor's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import stand_ins
from tests.browser.steps import draft, finished_reply, open_tab, press, type_and_send
from tests.fakes import app_with

pytestmark = pytest.mark.page

MARKUP = "What is <img src=x onerror=alert(1)> **this**?"


def signed_in(page, app):
    (console := page.context.new_page()).goto(f"{app.url}/console")
    console.get_by_label("Operator's key").fill("backstage")
    press(console, "Sign in")
    expect(console.get_by_label("The booth")).to_have_value(re.compile("Open"))
    return console


def test_a_login_opens_the_console_in_one_tab_until_it_is_signed_out_or_left(tmp_path, visit):
    with app_with(tmp_path, stand_ins(), page=True, operator_key="backstage") as app:
        page = visit(f"{app.url}/console/")
        page.get_by_label("Operator's key").fill("guess")
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("not the operator's key")
        console = signed_in(page, app)
        for path in ("", "log.csv"):
            page.goto(f"{app.url}/console/{path}", wait_until="commit")
            expect(page.get_by_label("Operator's key")).to_be_visible()
        console.reload()
        console.get_by_role("tab", name="Unanswered questions").click()
        with console.expect_download() as saved:
            press(console, "Export the whole log as CSV")
        assert "question" in saved.value.path().read_text()
        press(console, "Sign out")
        expect(console.get_by_label("Operator's key")).to_be_visible()
        console.goto(f"{app.url}/console/")
        expect(console.get_by_label("Operator's key")).to_be_visible()

        (console := signed_in(page, app)).goto(app.url)
        open_tab(console, "Talk")
        console.go_back(wait_until="commit")
        expect(console.get_by_label("Operator's key")).to_be_visible()


def test_the_operator_reads_stops_pauses_and_reloads_while_a_visitor_talks(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text("keep_log = true")
    engines = stand_ins()
    engines["chat"].script = lambda _: ["It is a tag. ", 60]
    with app_with(tmp_path, engines, page=True, showcase=showcase, operator_key="backstage") as app:
        console = signed_in(page := visit(app.url), app)
        page.bring_to_front()
        expect(page.get_by_text("keeps a log")).to_be_visible()
        type_and_send(tab := open_tab(page, "Talk"), MARKUP)
        console.get_by_text(MARKUP).last.click()
        expect(console.locator("img[src=x]")).to_have_count(0)
        expect(console.get_by_label("Turn (click its row)")).to_have_value("1")
        press(console, "Stop this reply")
        expect(finished_reply(tab, 0)).to_contain_text("It is a tag.")

        console.get_by_label("Notice for visitors").fill("Back at <b>two</b>.")
        press(console, "Pause")
        expect(page.locator("#paused")).to_have_text("Back at <b>two</b>.")
        draft(tab).fill("A draft.")
        press(console, "Resume")
        expect(page.locator("#paused")).to_be_hidden()

        showcase.write_text('title = "Second day"')
        with page.expect_event("load"):
            press(console, "Reload showcase")
        expect(page.get_by_role("heading", name="Second day")).to_be_visible()
        expect(draft(open_tab(page, "Talk"))).to_have_value("A draft.")
