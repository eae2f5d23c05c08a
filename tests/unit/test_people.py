"""The targets for who answers, on a sample of the sentences that people wrote and that were not tuned on."""

import pytest

from backend.answering.intents import ABOUT_ITSELF, MOVES, understand
from backend.text.languages import likeliest_language
from harness.people import PEOPLE, people

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PEOPLE.exists(), reason="people's sentences are not here")]


def share(texts, intents):
    return sum(any(sentence.intent in intents for sentence in understand(text)) for text in texts) / len(texts)


def test_the_booth_leaves_requests_and_remarks_to_the_model_and_says_that_it_is_no_person():
    said = people(tuning=False)
    assert share(said.requests[::16], (*ABOUT_ITSELF, *MOVES)) <= 0.01
    assert share(said.remarks, (*ABOUT_ITSELF, *MOVES)) <= 0.01
    assert share(said.robot, ["ai"]) >= 0.95


def test_english_is_seldom_taken_for_another_language():
    texts = people(tuning=False).chat
    assert sum(likeliest_language(text, "en", is_a_question=True) != "en" for text in texts) <= len(texts) / 200
