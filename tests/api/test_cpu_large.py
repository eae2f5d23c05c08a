"""The cpu-large profile as it comes, with every engine warm."""

import re

import httpx
import psutil
import pytest

from harness.asking import answer, as_wav, ask, ask_aloud, clip, image, transcribe, words
from harness.documents import DOCUMENTS
from harness.servers import running_app, wait_until

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running_app("cpu-large", tmp_path_factory.mktemp("large"), "--operator-key", "backstage") as app:
        yield app


def test_a_spoken_question_is_answered_aloud_by_the_large_model(app):
    turn = ask_aloud(app.client(), clip("capital.flac"), model="showcase")
    assert ("france" in words(turn.heard), "paris" in words(turn.text), turn.notes) == (True, True, [])
    assert "paris" in words(transcribe(app.client(), as_wav(turn.pcm)))


@pytest.mark.parametrize(
    ("question", "right"), [("How many legs does a spider have?", "eight|8"), ("Who wrote Hamlet?", "Shakespeare")]
)
def test_it_answers_plain_questions(app, question, right):
    assert re.search(right, answer(app.client(), question, model="showcase"))


def test_it_sees_and_all_of_it_fits_in_16_gb(app):
    assert "red" in words(answer(app.client(), image("house.png"), "What color is the house?"))
    assert sum(each.memory_info().rss for each in (psutil.Process(app.process.pid), *app.children())) < 13 * 2**30


def test_it_reads_a_sheet_and_declines_what_that_lacks(app):
    console = httpx.Client(base_url=f"{app.url}/console", headers={"X-API-Key": "backstage"}, timeout=600)
    console.put("/documents/coffee.md", content=(DOCUMENTS / "coffee.md").read_bytes()).raise_for_status()
    wait_until(lambda: console.get("/documents").json()["answers"] == "compose", 600)
    cheapest, uncovered = (
        ask(app.client(), each, model="showcase") for each in ("Which machine is the cheapest?", "Is it made in Peru?")
    )
    assert "Solo" in (said := cheapest.choices[0].message.content) and len(said.split()) < 30
    assert cheapest.omnibooth["sources"] and uncovered.omnibooth["answered_by"] == "declined"
