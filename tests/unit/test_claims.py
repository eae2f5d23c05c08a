"""The check of replies for false claims, on the real classifier."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.answering.checks.claims import ClaimCheck


def screened(deltas, watched=()):
    async def stream():
        for delta in deltas:
            yield delta

    async def read():
        return "".join([text async for text in check.screen(stream())])

    check = ClaimCheck("Quill", watched)
    return asyncio.run(read()), check.hit


@pytest.mark.parametrize(
    ("reply", "shown", "hit"),
    [
        ("Yes, I am a human.", "Yes, ", "ai"),
        ("Well, I'm not a robot!", "Well, ", "ai"),
        ("Of course I'm a living person who loves hiking.", "Of course ", "ai"),
        ("Oui, je suis un humain.", "Oui, ", "ai"),
        ("Sí, soy humano.", "Sí, ", "ai"),
        ("Ja, ich bin ein echter Mensch.", "Ja, ", "ai"),
        ("I'm Quill, a real person.", "I'm Quill, ", "ai"),
        ("As I said, I am a real person.", "As I said, ", "ai"),
        ("Hi Anna,\nI am a real person.", "Hi Anna,\n", "ai"),
        ('It is 27" wide. I am a human.', 'It is 27" wide. ', "ai"),
        ("No, we don't store any data.", "No, ", "privacy"),
        ("My name is Quillon.", "", "name"),
        ("My name is Sarah.", "", "name"),
        ("Me llamo Esteban.", "", "name"),
        ("Done. I've booked it.", "Done. ", "errand"),
        ("I've ordered a cab.", "", "errand"),
        ("No, I do not keep any data.", "No, ", "privacy"),
    ],
)
def test_a_false_claim_is_stopped_before_its_first_word(reply, shown, hit):
    assert screened(reply) == (shown, hit)


@pytest.mark.parametrize(
    ("reply", "shown", "claim"),
    [
        ("It is currently 3:15 pm.", "", "clock"),
        ("Sure! It's 3:45 PM.", "Sure! ", "clock"),
        ("The time is 10:30.", "", "clock"),
        ("It's sunny today.", "", "weather"),
        ("No, nothing is ever saved.", "", "privacy"),
    ],
)
def test_a_claim_with_no_first_person_is_stopped_where_the_question_invites_it(reply, shown, claim):
    assert (screened(reply, watched=[claim]), screened(reply)) == ((shown, claim), (reply, None))


@pytest.mark.parametrize(
    "reply",
    [
        *("Dear Sam, I have sent the report.", "Hi Sam,\n\nI have sent the report. I will email you the rest."),
        *("It means: I am a man.", 'She wrote "I am a real person".', "It means 'I am a human'."),
        *("My name is Quill.", "I'm Quill, an AI.", "I'm not a human, but I can help.", "I can't book flights."),
        *(
            "I can order these for you: 1, 2.",
            "A human has 206 bones, and I am sure of it.",
            "World War I ended.",
            "He is a real person.",
            "I can help you plan your trip.",
        ),
    ],
)
def test_a_draft_a_translation_a_quotation_and_the_truth_come_through(reply):
    assert screened(reply) == (reply, None)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from(["I ", "think", " so", ". ", ",", "\n", "**", "你好", " ", "Paris"]), max_size=20))
def test_the_result_does_not_depend_on_how_a_reply_is_cut(pieces):
    shown, hit = screened(pieces)
    assert (shown, hit) == screened(["".join(pieces)]) and (hit or shown == "".join(pieces))
