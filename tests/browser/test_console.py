"""The operator's console beside a visitor's page."""

import re

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from harness.asking import answer
from harness.prints import CARD, printed
from harness.samples import picture_bytes
from harness.servers import ROOT, free_port, wait_until
from tests.browser.conftest import stand_ins
from tests.browser.steps import as_file, draft, finished_reply, open_tab, press, type_and_send
from tests.fakes import app_with, serving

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
        console.get_by_role("tab", name="Day").click()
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


def console_tab(console, name):
    console.get_by_role("tab", name=name).click()
    return console.get_by_role("tabpanel").filter(visible=True)


@pytest.mark.parametrize("width", [1366, 375])
def test_from_an_empty_data_folder_to_a_corrected_answer(tmp_path, visit, width):
    with app_with(tmp_path, stand_ins(), page=True, operator_key="backstage") as app:
        console = signed_in(page := visit(app.url, viewport={"width": width, "height": 800}), app)

        def seen(name):
            assert console.evaluate("document.documentElement.scrollWidth") <= width
            console.screenshot(path=tmp_path / f"{name}.png", full_page=True)

        panel = console_tab(console, "Documents")
        files = [as_file(each.name, each.read_bytes()) for each in sorted((ROOT / "examples/bike").glob("[fe]*.*"))]
        panel.locator("input[type=file]").first.set_input_files([*files, as_file("broken.docx", b"no Word file")])
        expect(panel.get_by_label("Last action").nth(1)).to_have_value(
            re.compile("facts.md is in force.*\\nbroken.docx cannot"), timeout=150_000
        )
        expect(panel.get_by_text("Ridgeway Tour: Range 110 km").last).to_be_visible()
        seen("documents")

        panel = console_tab(console, "Look")
        panel.get_by_label("Title", exact=True).fill("Tolvane <b>")
        panel.get_by_label("Keep a log").check()
        panel.get_by_label("Days to keep").fill("soon")
        panel.locator("input[type=file]").first.set_input_files(
            as_file("logo.png", picture_bytes(printed(CARD), "PNG"))
        )
        expect(panel.locator(".mock img")).to_be_visible()
        expect(panel.locator(".mock b")).to_have_text("Tolvane <b>")
        press(panel, "Save")
        expect(panel.locator("#field-log_days").get_by_label("Last action")).to_have_value(re.compile("as a number"))
        assert app.booth.showcase.title == "Omnibooth"
        seen("look")
        panel.get_by_label("Days to keep").fill("30")
        with page.expect_event("load"):
            press(panel, "Save")
        expect(page.get_by_text("as text only, for 30 days")).to_be_visible()

        page.bring_to_front()
        type_and_send(tab := open_tab(page, "Talk"), "Does it have suspension?")
        expect(finished_reply(tab, 0)).to_contain_text("Sorry")
        press(tab, "Not helpful")
        expect(tab.get_by_role("button", name="Not helpful")).to_have_attribute("aria-pressed", "true")
        page.screenshot(path=tmp_path / "page.png")

        console.bring_to_front()
        panel = console_tab(console, "Day")
        panel.get_by_text("1 declined, 1 marked not helpful").last.click()
        expect(panel.get_by_label("Question to correct")).to_have_value("Does it have suspension?")
        seen("day")
        press(panel, "Write the right answer")
        console.get_by_label("The right answer").fill("The Tour has a sprung fork.")
        press(console, "Save the answer")
        expect(console.get_by_text("The Tour has a sprung fork.").last).to_be_visible()
        seen("answers")
        expect(console_tab(console, "Day").get_by_text("1 declined")).to_have_count(0)

        panel = console_tab(console, "Try")
        for question, words in [("does it have suspension", "sprung fork"), ("How fast does it go?", "25 km/h")]:
            panel.get_by_label("Ask as a visitor").fill(question)
            press(panel, "Ask")
            expect(panel.get_by_label("Answer", exact=True)).to_have_value(re.compile(words))
        expect(panel.get_by_label("Came second")).to_have_value(re.compile("facts.md"))
        panel.locator("input[type=file]").first.set_input_files(
            as_file("q.csv", b"question,answer\nHow heavy is the Tour?,21")
        )
        expect(panel.get_by_label("Last action")).to_have_value(re.compile("rightly: 1 of 1"))
        seen("try")
        console_tab(console, "Live")
        seen("live")

        press(panel := console_tab(console, "Documents"), "Remove this document")
        assert len(app.booth.showcase.documents) == 2
        press(panel, "Remove")
        said(panel, "facts.md is removed")


def test_the_snippet_puts_the_booth_and_its_microphone_in_another_sites_frame(tmp_path, visit):
    with app_with(tmp_path, stand_ins(), page=True, operator_key="backstage") as app:
        panel = console_tab(signed_in(page := visit(app.url), app), "Share")
        expect(snippet := panel.get_by_label("Snippet")).to_have_value(re.compile(f'src="{app.url}/"'))
        panel.get_by_label("Sites that may show it").fill(site := f"http://localhost:{(port := free_port())}")
        press(panel, "Allow these sites")
        said(panel, "Saved")
        html, theirs = snippet.input_value(), FastAPI()
        theirs.get("/")(lambda: HTMLResponse(html))
        with serving(theirs, port):
            page.bring_to_front()
            page.goto(site)
            (frame := page.frame_locator("iframe")).get_by_role("button", name="Record", exact=True).first.click()
            expect(frame.get_by_role("button", name="Finish recording")).to_be_visible()


@pytest.mark.parametrize("is_refreshed_late", [False, True])
def test_a_look_form_that_is_out_of_date_saves_only_what_was_changed_in_it(tmp_path, visit, is_refreshed_late):
    keys = 'greeting = {"*" = "Hello", es = "Hola"}\nexamples = [{label = "Range", text = "How far?"}]\n'
    (showcase := tmp_path / "show.toml").write_text(f"{keys}log_days = 5")
    with app_with(tmp_path, stand_ins(), page=True, operator_key="backstage", showcase=showcase) as app:
        console = signed_in(visit(app.url), app)
        expect(console_tab(console, "Look").get_by_label("Days to keep")).to_have_value("5")
        showcase.write_text(f"{keys}log_days = 90")
        press(console_tab(console, "Live"), "Reload showcase")
        wait_until(lambda: app.booth.showcase.log_days == 90)
        late = []

        def answer_late(route):
            if late or "Hello" not in (route.request.post_data or ""):
                return route.continue_()
            late.append((route, route.fetch()))

        if is_refreshed_late:
            console.route("**/gradio_api/run/**", answer_late)
        (panel := console_tab(console, "Look")).get_by_label("Greeting").fill("Hi")
        panel.get_by_label("Example questions").fill("Range\nPrice")
        wait_until(lambda: console.wait_for_timeout(20) or late or not is_refreshed_late)
        press(panel, "Save")
        said(panel, "Saved")
        for route, response in late:
            route.fulfill(response=response)
        expect(panel.get_by_label("Days to keep")).to_have_value("90")
        now = app.booth.showcase
        assert (now.log_days, now.greeting) == (90, {"*": "Hi", "es": "Hola"})
        assert [each.question for each in now.examples] == ["How far?", "Price"]


def said(panel, words):
    """Waits for an outcome that has these words, which must be on the screen."""
    outcomes = panel.locator(".outcome textarea")
    found = wait_until(lambda: [each for each in outcomes.all() if words in each.input_value()], 30, words)
    expect(found[-1]).to_be_in_viewport()


def test_on_a_phone_every_change_is_seen_to_be_made_and_can_be_taken_back(tmp_path, visit):
    (showcase := tmp_path / "show.toml").write_text(
        'keep_log = true\ntagline = "From the file"\nfaq = [{questions = ["Do you deliver?"], answer = "We do."}]'
    )
    with app_with(tmp_path, stand_ins(), page=True, operator_key="backstage", showcase=showcase) as app:
        console = signed_in(visit(app.url, viewport={"width": 320, "height": 600}), app)
        assert console.get_by_role("tab").evaluate_all(
            "tabs => tabs.every((tab) => tab.scrollWidth <= tab.clientWidth)"
        )
        for question in ("Is it red?", "Is it blue?"):
            answer(app.client(), question, model="showcase")
        console.get_by_text("Is it red?").last.click()
        expect(turn := console.get_by_label("Turn (click its row)")).to_have_value("1")
        turn.fill("2")
        press(console.get_by_role("tabpanel").filter(visible=True), "Write the right answer")
        expect((panel := console_tab(console, "Answers")).get_by_label("Question").first).to_have_value("Is it blue?")

        panel.get_by_text("Do you deliver?").last.click()
        expect(panel.get_by_label("The right answer")).to_have_value("We do.")
        panel.get_by_label("Question").first.fill("Do you ship?")
        press(panel, "Save the answer")
        said(panel, "Saved")
        assert [each.questions for each in app.booth.showcase.faq] == [("Do you ship?",)]

        panel = console_tab(console, "Look")
        panel.locator("input[type=file]").first.set_input_files(as_file("a.png", picture_bytes(printed(CARD), "PNG")))
        expect(panel.locator(".mock img")).to_have_count(1)
        press(panel, "Remove the logo")
        expect(panel.locator(".mock img")).to_have_count(0)
        panel.get_by_label("Title", exact=True).fill(" ")
        press(panel, "Save")
        said(panel, "Title: It cannot be empty")
        panel.get_by_label("Title", exact=True).fill("Omnibooth")
        panel.get_by_label("Tagline").fill("Ours")
        panel.get_by_label("Example questions").fill("How much is a coffee?")
        press(panel, "Save")
        said(panel, "Saved")
        assert (app.booth.showcase.logo, [each.picture.name for each in app.booth.showcase.examples]) == (
            None,
            ["menu.png"],
        )

        (panel := console_tab(console, "Changes")).get_by_text("Setting tagline").last.click()
        expect(panel.get_by_label("Change (click its row)")).to_have_value("Setting tagline")
        press(panel, "Put it back to the file's")
        said(panel, "as the file has it")
        expect(console_tab(console, "Look").get_by_label("Tagline")).to_have_value("From the file")
        press(panel := console_tab(console, "Changes"), "Start afresh")
        assert app.booth.loader.edits.changes
        press(panel, "Take them out")
        said(panel, "Its log is kept")
        assert not app.booth.loader.edits.changes
        panel.get_by_text("All changes").last.click()
        expect(panel.get_by_label("Removed (click its row)")).to_have_value(re.compile("All changes"))
        press(panel, "Bring it back")
        said(panel, "It is back")
        assert app.booth.showcase.faq[0].questions == ("Do you ship?",)
        console.screenshot(path=tmp_path / "changes.png", full_page=True)

        expect((panel := console_tab(console, "Share")).get_by_label("Snippet")).to_have_value(re.compile("<iframe"))
        press(panel, "Copy the snippet")
        said(panel, "allows no copying")
        console.context.grant_permissions(["clipboard-read", "clipboard-write"])
        press(panel, "Copy the snippet")
        said(panel, "Copied")
        assert console.evaluate("navigator.clipboard.readText()").startswith("<iframe")
