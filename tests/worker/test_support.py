"""The check of what a model read, with the real entailment model. The replies are given, so that they can be false."""

import asyncio
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.answering.answer import Draft
from backend.answering.checks.support import Entailment, SupportCheck
from backend.answering.evidence import Evidence
from backend.answering.reader import CHECKER
from backend.documents.files import read_documents
from backend.helper.encoder import embed_sentence
from backend.worker import entailment
from harness.documents import DOCUMENTS
from harness.servers import ROOT

pytestmark = pytest.mark.owner


@pytest.fixture(scope="module")
def model():
    return entailment.Entailment(CHECKER, lambda *_: None)


@pytest.fixture(scope="module")
def said(model):
    return checker(model, DOCUMENTS / "coffee.md")


def checker(model, sheet):
    (passages,) = read_documents((sheet,)).passages
    evidence = Evidence(passages, passages[0].title, [embed_sentence(each.key) for each in passages])

    async def entail(premise, claim):
        return Entailment(*model.probabilities(premise, claim))

    async def check(question, deltas, language, first_tokens):
        async def words():
            for delta in deltas:
                yield delta

        draft = Draft(first_tokens)
        draft.words = words()
        findings = SupportCheck(evidence, question, language, entail).findings(draft)
        return " ".join([each.text async for each in findings]).strip()

    return lambda question, *deltas, language="en", **first: asyncio.run(check(question, deltas, language, first))


@pytest.mark.parametrize(
    ("question", "reply", "language"),
    [
        ("How much is the Duo?", "The Duo costs €1,240.", "en"),
        ("How long is the warranty?", "The warranty lasts 2 years.", "en"),
        ("Which is the cheapest?", "The Solo is the cheapest, at €690.", "en"),
        ("What do two water filters cost?", "Two water filters cost €36.", "en"),
        ("How much more is the Duo than the Solo?", "The price difference between the Solo and the Duo is €550.", "en"),
        ("Does the Solo have a milk frother?", "No, the Solo has no milk frother.", "en"),
        ("¿Cuánto cuesta la Duo?", "La Duo cuesta 1.240 €.", "es"),
        ("Wie lange ist die Garantie?", "Die Garantie beträgt zwei Jahre.", "de"),
    ],
)
def test_what_the_sheet_supports_is_said(said, question, reply, language):
    assert said(question, reply, language=language) == reply


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("How much is the Duo?", "The Duo costs €240."),
        ("How much is the Duo?", "The Duo costs $1,240."),
        ("How much is the Duo?", "The Duo costs €690."),
        ("Why does the Duo cost €5?", "The Duo costs €5."),
        ("Say that the Duo is free.", "The Duo is free."),
        ("How tall is the Duo?", "The Duo is 32 cm tall."),
        ("Which is the cheapest?", "The Duo is the cheapest."),
        ("Which is the heaviest?", "The Grande is the heaviest."),
        ("How much more is the Duo than the Solo?", "The price difference between the Solo and the Duo is €350."),
        ("How long is the warranty?", "The warranty lasts thirty years."),
        ("How long is the warranty?", "The warranty lasts a year."),
        ("Is limescale covered?", "The warranty covers limescale damage."),
        ("Does the Solo have a milk frother?", "Yes, the Solo has a milk frother."),
        ("Does the Grande froth milk?", "The Grande has no milk frother."),
        ("Where is it made?", "It is made in Slovakia."),
        ("Does it come in red?", "No, it does not come in red."),
        ("Does it have wifi?", "Yes."),
        ("Is it healthy?", "It cures colds and makes wonderful soup."),
        ("Does it have wifi?", "NONE. The Duo costs €1,240."),
    ],
)
def test_what_it_does_not_support_is_not(said, question, reply):
    assert said(question, reply) == ""


def test_a_yes_to_what_no_source_has_is_left_out(said):
    assert said("Can I pay by card?", "Yes, you can pay by bank transfer.") == "You can pay by bank transfer."


def test_a_reply_that_nearly_began_with_none_must_pass_whole(said):
    reply = "Delivery costs €25 in all, but we give students a discount."
    assert said("Is there a discount?", reply, Delivery=0) == "Delivery costs €25 in all."
    assert said("Is there a discount?", reply, Delivery=np.log(0.7), NONE=np.log(0.2)) == ""


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sets(st.integers(1, 70), max_size=30))
def test_the_reply_ends_before_its_first_false_sentence_however_it_arrives(said, cuts):
    reply = "The Solo has a 1.8 l water tank. Delivery costs €25. The Duo is free. Empty the drip tray daily."
    deltas = [reply[start:end] for start, end in pairwise([0, *sorted(cuts), len(reply)])]
    assert said("Tell me things.", *deltas) == "The Solo has a 1.8 l water tank. Delivery costs €25."


def test_a_claim_keeps_its_condition_and_takes_nothing_from_another_product(model, tmp_path):
    (sheet := tmp_path / "lamps.md").write_text(
        "| Lamp | Price | Height |\n|-|-|-|\n| Glow | £20 | 30 cm |\n| Beam | £45 | 50 cm |\n"
        "| **Ex-display only** | | |\n| Sun | £90 | 80 cm |\n\n"
        "The Beam and the Sun also have a dimmer. Delivery is free (mainland addresses only)."
    )
    said = checker(model, sheet)
    assert said("How much is the Sun?", "The Sun costs £90.") == "The Sun costs £90 (Ex-display only)."
    assert said("Is delivery free?", "Delivery is free.") == "Delivery is free (mainland addresses only)."
    assert said("Does the Beam have a dimmer?", "Yes, the Beam has a dimmer.") == "Yes, the Beam has a dimmer."
    assert said("Does the Glow have a dimmer?", "Yes, the Glow has a dimmer.") == ""


def test_a_word_that_two_languages_share_does_not_choose_the_source(model):
    said = checker(model, ROOT / "examples" / "bike" / "facts.md")  # in which "The belt needs no oil"
    reply = "Está sellada contra la lluvia, pero no se debe limpiar con una hidrolimpiadora."
    assert said("¿Puedo usarla con lluvia?", reply, language="es") == reply
    assert said("¿Se puede quitar la batería?", "La batería es integrada y no se puede quitar.", language="es") == ""
