from hypothesis import given, settings
from hypothesis import strategies as st

from backend.engines.answers import read_transcript
from backend.media.segments import Segment, join_words, subtitles


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0.2, 3]), st.sampled_from([" so", " well,", " done.", "好", " long" * 3])))
)
def test_segments_keep_every_word_in_order_fit_a_subtitle_and_span_no_long_pause(spoken):
    words, at = [], 0
    for pause, text in spoken:
        words.append(Segment(at + pause, at := at + pause + 0.3, text))
    segments = join_words(words)
    assert "".join(each.text for each in segments) == "".join(each.text for each in words)
    assert all(len(each.text) <= 84 for each in segments)
    assert {word.start for word, (pause, _) in zip(words, spoken, strict=True) if pause == 3} <= {
        each.start for each in segments
    }


def test_subtitles_have_their_formats_clock_and_keep_words_as_words():
    segments = [Segment(59.9996, 3661.5, " a <b> -->\n\nc & d")]
    assert subtitles(segments, "srt") == "1\n00:01:00,000 --> 01:01:01,500\na ‹b> → c & d\n\n"
    assert subtitles(segments, "vtt") == "WEBVTT\n\n00:01:00.000 --> 01:01:01.500\na &lt;b&gt; --&gt; c &amp; d\n\n"


def test_another_servers_segments_and_name_for_the_language_are_read():
    segments = [{"start": 0, "end": 1, "text": "Guten Tag."}, {"start": "1.5", "end": 2, "text": " Hallo."}]
    read = read_transcript({"text": "Guten Tag. Hallo.", "language": "German", "segments": segments})
    assert (read.language, read.segments) == ("de", (Segment(0, 1, " Guten Tag."), Segment(1.5, 2, " Hallo.")))
