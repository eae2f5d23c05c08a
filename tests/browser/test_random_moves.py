"""A visitor who does anything in any order. After each move the screen, the server and the model agree."""

import random
import re
from itertools import count

import pytest
from playwright.sync_api import expect

from backend.sessions.items import Question
from harness.samples import example, speech
from harness.servers import wait_until
from tests.browser.steps import draft, open_tab, press, record, upload_picture

pytestmark = pytest.mark.page

MOVES = ["type", "type", "send", "send", "record", "attach", "reload", "cut", "switch", "start_over"]


class Visit:
    """Makes the moves, and keeps its own account of what each tab should then hold."""

    def __init__(self, app, cable, page):
        self.app, self.cable, self.page, self.numbers = app, cable, page, count()
        self.tabs = {name: {"text": "", "pictures": 0, "asked": [], "sent": 0} for name in ("talk", "pictures")}
        self.name, self.tab = "talk", open_tab(page, "Talk")
        app.ears.script = lambda _: ["Spoken."]

    @property
    def now(self):
        return self.tabs[self.name]

    def type(self):
        draft(self.tab).click()
        draft(self.tab).press("End")
        draft(self.tab).press_sequentially(word := f"word{next(self.numbers)}x")
        self.now["text"] += word

    def attach(self):
        if self.name == "pictures":  # a new subject starts a new conversation
            before = self.conversation().subject
            upload_picture(self.tab, example("house.png"))
            wait_until(lambda: self.page.wait_for_timeout(20) or self.conversation().subject != before)
            self.now.update(pictures=1, asked=[])
        elif self.now["pictures"] + self.now["sent"] < 3:
            upload_picture(self.tab, example("house.png"))
            self.now["pictures"] += 1

    def send(self):
        if not self.now["text"]:
            self.type()
        if self.name == "pictures" and not self.now["pictures"]:
            self.attach()
        press(self.tab, "Send")
        self._asked("")

    def record(self):
        if self.name == "pictures" and not self.now["pictures"]:
            self.attach()
        record(self.tab, 1.5)
        self._asked("Spoken.")

    def reload(self):
        self.page.reload()
        open_tab(self.page, self.name.title())

    def cut(self):
        """Types and presses Send with no network, which must leave the draft as it was."""
        self.cable.cut()
        expect(self.page.locator("#offline")).to_be_visible()
        self.type()
        press(self.tab, "Send")
        expect(self.page.locator("#notice")).not_to_be_empty()
        self.cable.mend()
        expect(self.page.locator("#offline")).to_be_hidden()

    def switch(self):
        self.name = "talk" if self.name == "pictures" else "pictures"
        self.tab = open_tab(self.page, self.name.title())

    def start_over(self):
        press(self.tab, "Start over")
        self.now.update(text="", pictures=0, asked=[], sent=0)

    def conversation(self):
        return self.app.booth.conversations.get(self.page.evaluate("localStorage['omnibooth.visitor']"), self.name)

    def check(self):
        now = self.now
        expect(self.tab.locator(".question")).to_have_text([re.compile(r"\s*".join(each)) for each in now["asked"]])
        expect(self.tab.locator(".reply[aria-busy=false]")).to_have_count(len(now["asked"]))
        expect(draft(self.tab)).to_have_value(now["text"])
        expect(self.tab.locator(".chips img[src]")).to_have_count(now["pictures"])
        questions = [item for item in self.conversation().items if isinstance(item, Question)]
        assert [(each.text, each.transcript or "") for each in questions] == now["asked"]

    def _asked(self, spoken):
        now = self.now
        now["asked"].append((now["text"], spoken))
        now["text"] = ""
        if self.name == "talk":
            now.update(sent=now["sent"] + now["pictures"], pictures=0)
        self.check()
        prompt = str(self.app.chat.requests[-1]["messages"])
        assert re.findall(r"word\d+x|Spoken\.", prompt) == re.findall(r"word\d+x|Spoken\.", str(now["asked"]))
        assert prompt.count("data:image") == (now["sent"] if self.name == "talk" else 1)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_screen_the_server_and_the_model_agree_after_every_move(app, cable, visit, seed):
    visitor, moves = Visit(app, cable, visit(cable.url, says=speech("bridge.flac"))), MOVES * 3
    random.Random(seed).shuffle(moves)
    for move in moves:
        print(move)  # pytest shows the moves that led to a failure
        getattr(visitor, move)()
        visitor.check()
