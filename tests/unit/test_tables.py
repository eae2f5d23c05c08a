"""Lookups in a table, whichever way round it is laid out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.text.phrasebook import phrasebook
from backend.text.tables import Grid, look_up
from backend.text.terms import value_of

ROWS = [
    ("Plan", "Price", "Storage", "Weight (kg)", "Recording"),
    ("Pro", "$1,200", "900 GB", "2.5", "✓"),
    ("Pro Max", "$950", "1 TB", "12", "—"),
    ("Teams", "$30", "5 GB", "12", "✓"),
]


def answer(question, rows):
    return " ".join(look_up(question, Grid.of(rows[0], rows[1:])).answer(phrasebook("en").sentences))


@pytest.mark.parametrize("rows", [ROWS, list(zip(*ROWS, strict=True))], ids=["things in rows", "things in columns"])
@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("How heavy is the Pro?", "Pro: Weight 2.5 kg."),
        ("How much is the Pro Max?", "Pro Max: Price $950."),
        ("How much is it?", "Pro: Price $1,200. Pro Max: Price $950. Teams: Price $30."),
        ("Which has the most storage?", "Pro Max has the highest storage: 1 TB."),
        ("Which has the biggest storage?", "Pro Max has the highest storage: 1 TB."),
        ("Which is the cheapest?", "Teams has the lowest price: $30."),
        ("Which is the most expensive?", "Pro has the highest price: $1,200."),
        ("Which is heaviest?", "Pro Max, Teams has the highest weight: 12 kg."),
        ("Does Pro Max have recording?", "No. Pro Max: Recording: no."),
        (
            "What is the difference between Pro Max and Teams?",
            "Pro Max: Price $950, Storage 1 TB, Recording: no. Teams: Price $30, Storage 5 GB, Recording: yes.",
        ),
        ("Compare the price of Pro and Pro Max", "Pro: Price $1,200. Pro Max: Price $950."),
    ],
)
def test_a_lookup(rows, question, said):
    assert answer(question, rows) == said


def test_a_table_of_words_stays_as_it_is_laid_out():
    rows = [
        ("Code", "Meaning", "Cure"),
        ("E11", "Low pressure", "Fill to 1.5 bar"),
        ("E41", "No link", "Check the cable"),
    ]
    assert answer("What is E 41?", rows) == "E41: No link, Cure Check the cable."


def test_no_winner_is_named_among_figures_that_cannot_be_compared():
    rows = [("Model", "Price"), ("Mini", "$5 a month"), ("Max", "$40 a year")]
    assert answer("Which is cheapest?", rows) == "Mini: Price $5 a month. Max: Price $40 a year."


@pytest.mark.parametrize(("figure", "value"), [("1,890", 1890), ("1.890,50", 1890.5), ("75,00", 75), ("0.125", 0.125)])
def test_a_figure_in_either_convention(figure, value):
    assert value_of(figure) == value


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=8, unique=True), st.booleans())
def test_the_winner_is_the_largest(prices, is_turned):
    rows = [
        ("Model", "Price", "Cover"),
        *((f"Kettle {chr(66 + at)}x", f"€{each:,}", "2 years") for at, each in enumerate(prices)),
    ]
    said = answer("Which has the highest price?", list(zip(*rows, strict=True)) if is_turned else rows)
    assert said == f"{rows[1 + prices.index(max(prices))][0]} has the highest price: €{max(prices):,}."


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Which is the most quiet?", "Gale has the lowest noise: 72 dB."),
        ("Which has the highest sales?", "Gale has the highest sales: 70."),
        ("Is the Gale gluten free?", "Gale: Gluten: yes."),
        ("Which is quieter than the Breeze?", "Breeze: Noise 78 dB. Gale: Noise 72 dB."),
        ("Which is the second quietest?", "Breeze: Noise 78 dB. Gale: Noise 72 dB."),
    ],
)
def test_a_question_that_turns_its_words_round_gets_nothing_false(question, said):
    rows = [
        ("Model", "Noise", "Sales", "Gluten"),
        ("Breeze", "78 dB", "50", "–"),
        ("Gale", "72 dB", "70", "✓"),
        ("Total", "", "120", ""),
    ]
    assert answer(question, rows) == said


def test_a_label_that_only_mentions_a_measure_is_not_that_measure():
    assert look_up("How heavy is it?", Grid.of(("Model", "Max load weight"), [("Zipp", "120 kg")])).attributes == ()
