"""When a transcript gets one of the owner's names."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.showcase.vocabulary import Vocabulary, english_words

NAMES = ("Quellora", "Brewlink", "Apple", "Halmora Beam", "Brewlink Pro", "K2 Mini", "InStock", "Kubernetix")


def corrected(transcript, *prompted):
    """`prompted` are the further hearings. Each must be asked for, and no more."""
    left = list(prompted)

    async def hear_with(prompt):
        assert any(name in prompt for name in NAMES)
        return left.pop(0)

    result = asyncio.run(Vocabulary(NAMES, english_words()).correct(transcript, hear_with))
    assert not left
    return result


@pytest.mark.parametrize(
    ("hearings", "result"),
    [
        (["What is Quellora?"], "What is Quellora?"),
        (["What is quellora's price?"], "What is Quellora's price?"),
        (["Is brew link free?"], "Is Brewlink free?"),
        (["Is the Halmora beem bright?"], "Is the Halmora Beam bright?"),
        (["Buy a quailer today.", "Sell a Quellora to me."], "Buy a Quellora today."),
        (["Is brewing good?", "Is Brewlink good?", "Is Brewlink good?"], "Is Brewlink good?"),
        (["Is brewing slow?", "Is Brewlink slow?", "Is brewing slow?"], "Is brewing slow?"),
        (["Is brewing slow?", "Brewlink. Is brewing slow?"], "Is brewing slow?"),
        (["Is the Halmoura bright?"], "Is the Halmora bright?"),
        (["Is Brewlink free?"], "Is Brewlink free?"),
        (["Is the K3 Mini in stock?"], "Is the K3 Mini in stock?"),
        (["Is the k2 mini loud?"], "Is the K2 Mini loud?"),
        (["Is the K2 Max loud?"], "Is the K2 Max loud?"),
        (["Does it run on Kubernetes?", "Does it run on Kubernetes?"], "Does it run on Kubernetes?"),
        (["I ate an apple."], "I ate an apple."),
        (["What does it cost?"], "What does it cost?"),
    ],
)
def test_the_likelier_the_words_the_more_it_takes_to_replace_them(hearings, result):
    assert corrected(*hearings) == result


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from("what does it cost ? , the warranty today 42 Paris 你好".split())).map(" ".join))
def test_a_listener_that_repeats_its_prompt_puts_no_name_in(transcript):
    async def parrot(prompt):
        return prompt

    assert asyncio.run(Vocabulary(NAMES, english_words()).correct(transcript, parrot)) == transcript
