"""What a reply may say: blocked words."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.showcase.guardrail import BlockedWords, OutputGuardrail

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)

BLOCKED = BlockedWords(["Rivalco", "Acme Corp", "C++"], ["en"], allowed="")
INNOCENT = [
    "The ",
    "Acme ",
    "rival",
    "class ",
    "Scunthorpe ",
    "I ",
    "am ",
    "it is ",
    ". ",
    ", ",
    "\n",
    "**",
    "你好",
    "é ",
]
innocent = st.lists(st.sampled_from(INNOCENT), max_size=25).map("".join)


def screened(deltas):
    screen = OutputGuardrail(BLOCKED)
    return "".join(map(screen.feed, deltas)) + screen.finish(), screen.hit


def in_pieces(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=20)))
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


@quick
@given(innocent, st.data())
def test_an_innocent_reply_comes_through_unchanged_however_it_is_cut(text, data):
    assert screened(in_pieces(text, data)) == (text, False)


@quick
@given(
    innocent,
    st.sampled_from(["Rivalco", "RIVALCO's", "**Rival**co", "Acme\nCorp", "Ｒivalco", "Rivalco™", "bitches", "shit"]),
    st.data(),
)
def test_no_part_of_a_blocked_phrase_comes_through_however_it_is_cut(before, phrase, data):
    shown, hit = screened(in_pieces(f"{before} {phrase}, they say.", data))
    assert (hit, f"{before} ".startswith(shown)) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "Assess the classic cocktail in Essex.",
        "Rivalcom is another firm.",
        "C is older.",
        "A girl on a swing.",
        "A Maine Coon.",
        "Read Moby Dick.",
    ],
)
def test_only_whole_words_are_blocked(text):
    assert not BLOCKED.found_in(text)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("pt", "Eles podem comer feno e beber cerveja."),
        ("it", "La regina mangia il pesce."),
        ("es", "El gato negro toma café con leche."),
        ("fr", "Le train est en retard."),
        ("de", "Das Buch ist dick."),
    ],
)
def test_everyday_words_of_another_language_are_not_blocked(language, text):
    assert not BlockedWords([], ["en", language], "").found_in(text)


def test_the_public_list_follows_the_language_and_gives_way_to_the_owners_own_text():
    assert BlockedWords([], ["de"], "").found_in("So ein Arschloch.")
    assert BLOCKED.found_in("Grease the nipple.")
    assert not BlockedWords([], ["en"], "Each spoke has a brass nipple.").found_in("Grease the nipple.")
    assert BlockedWords(["Rivalco"], ["en"], "It beats Rivalco.").found_in("Rivalco")


@pytest.mark.parametrize("filler", [" ", ". ", "hi "])
def test_the_screen_holds_back_a_few_words_whatever_follows_them(filler):
    screen = OutputGuardrail(BLOCKED)
    screen.feed("Acme" * (filler != "hi ") + filler * 2000)
    assert len(screen._held) < 10
