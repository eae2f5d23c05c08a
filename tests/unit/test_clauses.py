import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.text.clauses import LONGEST_CLAUSE, ClauseSplitter, split_clauses
from backend.worker.pronounce import say_in_english

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

MARKUP = [
    *("<think>", "</think>", "<|channel>", "<channel|>", "```", "`", "**", "*", "_", "##", ">", "- ", "1. ", "|"),
    *("---", "[a](http://b.c)", "&amp;", "<b>", "🎉", "👩‍🚀", " ", " ", " ", "\n", "\r\n", ".", ",", "!", "。", "，"),
    *("Dr.", "$1,250.75", "3", "and", "Bridge", "water", "你好", "x" * 130),
]
replies = st.lists(st.sampled_from(MARKUP) | st.text(max_size=4), max_size=60).map("".join)


def streamed(deltas):
    splitter = ClauseSplitter()
    return [clause for delta in deltas for clause in splitter.feed(delta)] + splitter.finish()


def said(text):
    """What is spoken of a text that arrives a character at a time."""
    return " ".join(streamed(text))


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("<think>hm</think>## Plan 🎉 **Go** now.", "Plan. Go now."),
        ("<think>First this.\nThen that.</think>\nIt is Paris.", "It is Paris."),
        ("Run this:\n```python\nprint('hi')\n```\nThen wait.", "Run this: Then wait."),
        ("Call `print` once, not `rm -rf build` twice.", "Call print once, not rm -rf build twice."),
        ("See [the guide](https://example.com/a_b) today.", "See the guide today."),
        ("It is at https://www.example.com/a?b=1.", "It is at example.com."),
        ("# Fruit\n- apples\n* pears\n1. plums\n", "Fruit. apples. pears. 1: plums."),
        ("| Tea | $2 |\n|:---|---:|\n| Pie | $4 |\n", "Tea $2. Pie $4."),
        ("> - Quoted words.\n", "Quoted words."),
        ("So 5 > 3 and 2 * 3 is 6.", "So 5 > 3 and 2 × 3 is 6."),
        ("😀! Salt &amp; pepper.", "Salt & pepper."),
    ],
)
def test_markup_emoji_and_reasoning_are_not_read_aloud(text, spoken):
    # https://github.com/open-webui/open-webui/issues/7125
    assert said(text) == spoken


@pytest.mark.parametrize("text", ["", "🎉 👩‍🚀", "<think>never closed", "```\ncode()\n```", "***\n---\n", "..."])
def test_nothing_is_asked_for_when_nothing_is_left(text):
    # https://github.com/open-webui/open-webui/issues/7125
    assert streamed(text) == split_clauses(text) == []


def test_a_price_stays_whole_wherever_the_stream_breaks():
    # https://github.com/kyutai-labs/pocket-tts/issues/162
    text = "It costs $1,250.75."
    for at in range(len(text)):
        assert streamed([text[:at], text[at:]]) == [text]


@pytest.mark.parametrize(
    "whole", ["Dr. Smith", "3.14 metres", "May 4, 1883", "U.S. Navy", "J. Doe", "10:30 p.m. sharp"]
)
def test_numbers_and_abbreviations_do_not_end_a_clause(whole):
    # https://github.com/kyutai-labs/pocket-tts/issues/162
    assert any(whole in clause for clause in streamed(f"They all said it was {whole} then."))


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("It costs $1,250.75.", "It costs 1,250 dollars and 75 cents."),
        ("$1.00 or £2.01", "1 dollar or 2 pounds and 1 penny"),
        ("only $0.50", "only 50 cents"),
        ("€2.5 million", "2.5 million euros"),
        ("$5k or $1.25M", "5 thousand dollars or 1.25 million dollars"),
        ("built in 1937, not in 1905", "built in 19 37, not in 19 oh 5"),
        ("room 1937 of $1937", "room 1937 of 1937 dollars"),
    ],
)
def test_prices_and_years_are_said_as_people_say_them(written, spoken):
    # https://github.com/kyutai-labs/pocket-tts/issues/162
    assert say_in_english(written) == spoken


@pytest.mark.parametrize("cut", [list, re.compile(r"\s*\S{1,4}").findall, lambda text: [text]], ids=["1", "4", "all"])
def test_each_sentence_is_spoken_once_and_in_order(cut):
    # https://github.com/open-webui/open-webui/issues/11609
    text = "The tide came in. Gulls left the pier. *Nobody saw them go.* The tide came in. Night fell."
    assert streamed(cut(text)) == [
        *("The tide came in.", "Gulls left the pier.", "Nobody saw them go.", "The tide came in.", "Night fell.")
    ]


def test_the_first_clause_is_ready_before_its_sentence_ends():
    assert ClauseSplitter().feed("When sunlight meets the air, blue light is") == ["When sunlight meets the air,"]


def test_a_slow_voice_starts_on_a_shorter_clause():
    (splitter := ClauseSplitter()).start_quickly()
    text = "The Brooklyn Bridge is a suspension bridge "
    assert (splitter.feed(text), ClauseSplitter().feed(text)) == (["The Brooklyn Bridge"], [])


@quick
@given(st.lists(st.sampled_from("Rain is of water, and it falls. Dr. Lee was with them".split()), min_size=1))
def test_a_quick_start_loses_no_word(words):
    (splitter := ClauseSplitter()).start_quickly()
    assert " ".join(splitter.feed(" ".join(words)) + splitter.finish()) == " ".join(streamed([" ".join(words)]))


def test_a_lone_word_joins_its_neighbour():
    assert split_clauses("Yes. The bridge is open today. Go.") == ["Yes. The bridge is open today. Go."]


def test_chinese_is_cut_at_its_own_stops():
    assert streamed("今天天气很好。我们去公园吧！") == ["今天天气很好。", "我们去公园吧！"]


def test_a_long_text_with_no_stops_is_spoken_to_its_last_word():
    text = "round " * 3000 + "zeppelin"
    assert " ".join(split_clauses(text)) == text


@quick
@given(replies, st.data())
def test_the_clauses_do_not_depend_on_how_the_text_was_cut(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=20)))
    deltas = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
    assert streamed(deltas) == streamed(text) == streamed([text])


@quick
@given(replies)
def test_every_clause_is_short_and_has_something_to_say(text):
    for clause in streamed([text]):
        assert len(clause) <= LONGEST_CLAUSE
        assert any(character.isalnum() for character in clause)
        assert not set(clause) & set("*`🎉\n")


@quick
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["and", "because", "Paris", "a", "Dr", "42", "river", "unbelievably"]),
            st.sampled_from(["{}", "{}", "*{}*", "**{}**", "_{}_", "[{}](http://a.b)", "({})", "{}🎉"]),
            st.sampled_from([" ", " ", " ", ", ", ". ", "? ", ": ", "\n", "\n\n- ", "\n## ", " <think>no</think> "]),
        ),
        max_size=80,
    )
)
def test_no_word_is_lost_or_repeated(parts):
    text = "".join(style.format(word) + gap for word, style, gap in parts)
    assert re.findall(r"\w+", said(text)) == [word for word, _, _ in parts]
