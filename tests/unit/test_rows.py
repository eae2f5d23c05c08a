"""Rows of a table are found by their names and said as they stand, and the owner's answers correct them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.answering.evidence import Evidence
from backend.config.showcase import Showcase
from backend.documents.lookup import Lookup
from backend.documents.passages import cut_passages, worded
from backend.documents.read.markdown import markdown_blocks
from backend.showcase.edits import question_key
from backend.showcase.facts import Facts
from backend.text.terms import value_of

SHEET = """# Quill

| Plan | Price | Monthly lease | Weight | Recording |
|---|---|---|---|---|
| Pro | $1,200 | $40 | 1.125 kg | ✓ |
| Pro Max | $950 | $30 | 3 kg | — |
| Teams | $30 | $5 | 12 kg | ✗ |

Delivery costs $25 and takes five working days. The case is guaranteed for ten years, and the cable for two years.
The fan is as loud as 62 dB.
"""
PRO = "Pro: Price $1,200, Monthly lease $40, Weight 1.125 kg, Recording: yes."
MAX = "Pro Max: Price $950, Monthly lease $30, Weight 3 kg, Recording: —."
TEAMS = "Teams: Price $30, Monthly lease $5, Weight 12 kg, Recording: no."


def passages_of(markdown):
    return cut_passages(markdown_blocks(markdown), "sheet.md")


def found(question, after=""):
    tables = Lookup(passages_of(SHEET)).tables
    return worded(tables.find(question, tables.find(after, ()) if after else ()))


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How heavy is the Pro?", [PRO]),
        ("How much is the Pro Max?", [MAX]),
        ("Does Pro Max have recording?", [MAX]),  # a dash is not made a "no"
        ("How much are your plans?", [PRO, MAX, TEAMS]),
        ("Which is the cheapest?", [PRO, MAX, TEAMS]),
        ("Which is heaviest?", [PRO, MAX, TEAMS]),
        ("What is the difference between Pro Max and Teams?", [MAX, TEAMS]),
        ("How tall is the Pro?", []),
        ("How much is the Enterprise?", []),
    ],
)
def test_a_question_gets_its_rows_and_nothing_is_worked_out(question, rows):
    assert found(question) == " ".join(rows)


def test_a_follow_up_stays_with_its_row():
    assert found("How much is it?", after="How heavy is the Teams?") == TEAMS


@pytest.mark.parametrize(("figure", "value"), [("1,890", 1890), ("1.890,50", 1890.5), ("75,00", 75), ("0.125", 0.125)])
def test_a_figure_in_either_convention(figure, value):
    assert value_of(figure) == value


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=8, unique=True))
def test_the_check_calls_only_the_largest_the_highest(prices):
    lines = "".join(f"| Kettle {chr(66 + at)}x | €{each:,} | 2 years |\n" for at, each in enumerate(prices))
    rows = passages_of(f"| Model | Price | Cover |\n|---|---|---|\n{lines}")
    evidence = Evidence(rows, "")
    highest = [row for row in rows if "highest" in evidence.premises([row], "It is the dearest.", "")[-1]]
    assert highest == [rows[prices.index(max(prices))]]


def test_the_check_ranks_no_part_of_a_table_and_no_doubtful_figure():
    passages = passages_of(SHEET)
    part = Evidence(passages[:2], "", (), Lookup(passages).tables.length_of)
    assert "highest" not in part.premises(passages[:1], "The Pro is the most expensive.", "")[-1]
    assert "highest" not in Evidence(passages, "").premises(passages[:1], "The Pro is the heaviest.", "")[-1]


def corrected(question, answer):
    passages = passages_of(SHEET)
    facts = Facts.of(Showcase(faq=[{"questions": [question], "answer": answer}]), Lookup(passages))
    return [each.own for each in facts.corrected.values()]


@pytest.mark.parametrize(
    ("question", "answer", "now"),
    [
        ("How much is the Pro?", "It is $1,300 now.", [PRO.replace("1,200", "1,300")]),
        ("How much is the Pro?", "It was $1,200, and is now $999.", [PRO.replace("1,200", "999")]),
        ("How much is it to lease the Pro?", "$45 a month.", [PRO.replace("$40", "$45")]),
        ("Does Teams have recording?", "Yes, since May.", [TEAMS.replace(": no", ": yes")]),
        ("How long does delivery take?", "Two weeks.", ["Delivery costs $25 and takes Two weeks."]),
        ("How much is delivery?", "It is $30.", ["Delivery costs $30 and takes five working days."]),
        ("How loud is it?", "It stays under 58 dB.", ["The fan is as loud as 58 dB."]),
        ("How long is the case guaranteed?", "For five years.", ["For five years."]),
        ("How much is the Pro?", "It costs $1,200.", []),
        ("How much is express delivery?", "It is $40.", []),
        ("How much is the Pro with a stand?", "It is $1,400.", []),
        ("Which is the cheapest?", "Teams, at $30.", []),
        ("How much is it?", "From $29.", []),
    ],
)
def test_an_owners_answer_corrects_its_own_fact_and_no_other(question, answer, now):
    assert corrected(question, answer) == now


@pytest.mark.parametrize(
    ("first", "second", "is_the_same"),
    [
        ("Does it have wifi?", "does it have Wi-Fi", True),
        ("What's the price?", "What is the price", True),
        ("¿Cuánto cuesta?", "cuanto cuesta", True),
        ("Doesn’t it fold?", "Does not it fold?", True),
        ("Is it 1.5 kg?", "Is it 15 kg?", False),
        ("Is it 1 5?", "Is it 15?", False),
        ("How much is the Duo?", "How much is the Solo?", False),
    ],
)
def test_a_question_is_the_same_however_it_is_written(first, second, is_the_same):
    assert (question_key(first) == question_key(second)) == is_the_same
