"""Error rates, their intervals, a team's table of clips, and the tally of votes."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.commands.evaluate.clip_table import Entry, read_clip_table
from backend.commands.evaluate.results import Hearing, Result, differences
from backend.console.votes import Tally, Vote, Votes
from backend.errors import SetupError
from backend.showcase.guardrail import BlockedWords
from backend.text.error_rate import score


@pytest.mark.parametrize(
    ("true", "heard", "errors", "words"),
    [
        ("Mr. Gray paid twenty-five dollars, didn't he?", "mister grey paid $25 did not he", 0, 7),
        ("Two large coffees, please.", "", 4, 4),
        ("", "Thank you.", 2, 0),
        ("Die Tür ist schön und grün.", "die Tur ist schön und grün", 1, 6),
        ("今天天气很好", "今天天汽很好。", 1, 6),
    ],
)
def test_a_transcript_is_scored_after_normalising(true, heard, errors, words):
    scored = score(true, heard)
    assert (scored.errors, scored.words) == (errors, words)


sentences = st.lists(st.sampled_from(["cat", "dog", "bird", "fish"]), max_size=8).map(" ".join)


@settings(derandomize=True, database=None, deadline=None)
@given(sentences, sentences)
def test_the_marks_give_both_texts_back(true, heard):
    marks = score(true, heard, "en").marks
    assert [" ".join(filter(None, (each[side] for each in marks))) for side in (1, 2)] == [true, heard]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        'file\ttranscript\nin/café.wav\t"Yes," she said, twice.\nb.wav\t"No\n',
        'File,Text\r\nin\\café.wav,"""Yes,"" she said, twice."\r\nb.wav,"""No"\r\n,\r\n',
        'id;file ;text\n1;in/café.wav;"""Yes,"" she said, twice."\n2;b.wav;"""No"',
        'file\ttext\r\nin/café.wav\t"""Yes,"" she said, twice."\r\nb.wav\t"""No"\r\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, encoding):
    (clip := tmp_path / "in" / "café.wav").parent.mkdir()
    clip.touch()
    (table := tmp_path / "clips.csv").write_bytes(text.encode(encoding))
    found = [(each.file, each.text) for each in read_clip_table(table)]
    assert found == [(clip, '"Yes," she said, twice.'), (tmp_path / "b.wav", '"No')]


@pytest.mark.parametrize(
    ("text", "cause"), [("a,b\n1,2", "needs a first line"), ("file,text\na.wav,Yes, sir", "a.wav")]
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, cause):
    (table := tmp_path / "clips.csv").write_text(text)
    with pytest.raises(SetupError, match=cause):
        read_clip_table(table)


def result(name, *heard):
    entry = Entry("a.wav", Path("a.wav"), "cat dog bird fish", "en")
    return Result(name, name, [Hearing(entry, each, score(entry.text, each, "en")) for each in heard])


def test_a_gap_is_more_than_chance_only_over_enough_clips():
    for count, is_sure in ((3, False), (12, True)):
        good, bad = result("good", *["cat dog bird fish"] * count), result("bad", *["cat dog", "cat"] * 6)
        bad.hearings = bad.hearings[:count]
        (gap,) = differences([bad, good])
        assert (gap.better, gap.p < 0.05, "more than chance" in str(gap)) == ("good", is_sure, is_sure)
    assert bad.wer == 0.625 and 0.5 < bad.interval[0] < bad.wer < bad.interval[1] < 0.75


def test_votes_are_tallied_whichever_side_a_model_was_on(tmp_path):
    for vote in [("a", "b", "left")] * 5 + [("b", "a", "right")] * 3 + [("b", "a", "left")] * 2 + [("a", "b", "tie")]:
        Votes(tmp_path).add(Vote("listen", *vote, True))
    (tally,) = Votes(tmp_path).tallies()
    assert tally == Tally("listen", True, "a", "b", 8, 2, 1)
    assert tally.interval == pytest.approx((0.490, 0.943), abs=0.001)


def test_only_the_blocked_words_of_a_transcript_are_masked():
    blocked = BlockedWords(["Rivalco", "cheap copy"], (), "")
    assert blocked.masked(" It is a cheap copy of Rivalco, but cheap.") == " It is a ••• ••• of ••• but cheap."
