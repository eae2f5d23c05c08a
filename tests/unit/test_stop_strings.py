from hypothesis import given, settings
from hypothesis import strategies as st

from backend.text.stop_strings import StopStrings

letters = st.text("ab\n", max_size=4)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(letters), st.lists(letters.filter(bool), max_size=3))
def test_the_text_ends_before_the_first_whole_stop_however_it_is_cut(pieces, stops):
    text, stream = "".join(pieces), StopStrings(stops)
    shown = "".join(map(stream.feed, pieces)) + stream.finish()
    end = next((end for end in range(len(text) + 1) if text[:end].endswith(tuple(stops))), None)
    longest = max((len(stop) for stop in stops if text[:end].endswith(stop)), default=0)
    assert (shown, stream.hit) == ((text, False) if end is None else (text[: end - longest], True))


def test_only_what_could_start_a_stop_is_held_back():
    stream = StopStrings(["END"])
    assert [stream.feed(piece) for piece in ("One E", "N", "E. Two")] == ["One ", "", "ENE. Two"]
