"""The cpu-large profile as it comes, with every engine warm."""

import re

import psutil
import pytest

from harness.asking import answer, as_wav, ask_aloud, clip, image, transcribe, words
from harness.servers import running_app

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running_app("cpu-large", tmp_path_factory.mktemp("large")) as app:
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
