"""Layout, figures, loops and tables, with no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.answering.pictures.layout import is_a_chart
from backend.answering.pictures.text import ShownText
from backend.media.reading import Phrase, Reading, in_lines
from backend.text.figures import figures_in, known_figures
from backend.text.loops import LoopDetector

places = st.tuples(st.floats(0, 900), st.floats(0, 300), st.floats(1, 400), st.floats(1, 40))
texts = st.sampled_from(["Total", "4.50", "12", "one two three four five six", "Name", "03/04/18", "-", "1,2.3"])


def reading(*rows):
    cells = ((text, 200 * at, 30 * line) for line, row in enumerate(rows) for at, text in enumerate(row) if text)
    return Reading(in_lines([Phrase(text, x, y, x + 150, y + 24, ((x, y),)) for text, x, y in cells]))


def shown(read, question):
    return ShownText({"picture": read}, ["picture"], question, has_classifier=False)


def quoted(read, question):
    return [each.own for each in shown(read, question).named()]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(texts, places), min_size=1, max_size=30))
def test_any_layout_keeps_every_phrase_once_and_can_be_worded(found):
    phrases = [Phrase(text, x, y, x + width, y + height) for text, (x, y, width, height) in found]
    read = Reading(in_lines(phrases))
    assert sorted(each for line in read.lines for each in line) == sorted(phrases)
    text = shown(read, "What is the total?")
    assert {*text.named(), *text.evidence(50).passages} <= {*text.passages}
    assert figures_in(text.evidence(10_000).sheet) <= figures_in(" ; ".join(each.text for each in phrases))


def test_a_wrapped_cell_stays_in_its_row():
    row = [Phrase("8", 0, 20, 20, 40), Phrase("chevrolet", 100, 10, 200, 30), Phrase("impala", 120, 30, 200, 50)]
    row += [Phrase("USA", 300, 20, 340, 40)]
    assert Reading(in_lines([*row, Phrase("9", 0, 70, 20, 90)])).text == "8 chevrolet impala USA\n9"


@pytest.mark.parametrize(
    ("answer", "is_there"),
    [
        *(
            (each, True)
            for each in ["75.00", "RM 75", "174600", "174.600", "06/03/2018.", "6 March 2018", "2018-03-06"]
        ),
        *((each, True) for each in ["It expires on 14.03.2027.", "At 20:01.", "1. Tea\n2. Cake"]),
        *((each, False) for each in ["75.50", "7", "20.00", "174", "03/03/2018", "06/03/2019", "20:06", "14.06.2027."]),
    ],
)
def test_a_figure_is_known_in_any_form_but_not_from_its_parts(answer, is_there):
    text = "Total 75,00\nCash 174,600\n06/03/2018 20:01:15\nBest before 14.03.2027"
    assert (figures_in(answer) <= known_figures(text, answer)) == is_there


def test_a_label_that_is_just_what_was_asked_is_quoted_alone():
    read = reading(["Total items", "2"], ["Total", "17.70"], ["19/02/18 16:45"], ["Cash", "20.00"], ["Change", "2.30"])
    assert quoted(read, "What is the total on this receipt?") == ["Total: 17.70"]
    assert quoted(read, "What is the date on it?") == ["Date: 19/02/18 16:45"]
    assert quoted(read, "How much was the change?") == ["Change: 2.30"]
    assert quoted(read, "How much was the tip?") == []


def test_a_row_is_quoted_with_its_header_and_its_cell_is_marked():
    read = reading(["Sales"], ["Region", "Q3", "Q4"], ["East", "1,100", "1,250"], ["West", "1,900", "2,300"])
    text = shown(read, "What were the sales in the West in Q4?")
    assert [each.own for each in text.named()] == ["West: Q3: 1,900, Q4: 2,300."]
    assert text.marks(text.named(), "")[0].boxes == (read.lines[3][0].corners, read.lines[3][2].corners)
    assert quoted(read, "What were the sales in the South in Q4?") == []


def test_of_a_long_text_a_model_gets_the_opening_and_the_lines_that_are_asked_about():
    read = reading(*([f"The parcel for order {4100 + at} ships on day {at}"] for at in range(100)))
    sheet = shown(read, "When does order 4150 ship?").evidence(200).sheet
    assert ["4100" in sheet, "4150" in sheet, "4199" in sheet] == [True, True, False]


def test_a_chart_is_known_by_its_axis():
    assert is_a_chart(reading(["Sales"], ["75"], ["50"], ["25"], ["0"], ["", "May", "June"]))
    assert not is_a_chart(reading(["1", "Tea"], ["2", "Cake"], ["3", "Jam"], ["4", "Buns"]))


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("The shop is SDN " + "SDN " * 12, True),
        ("It is a receipt. " + "The total is shown. The date is shown. " * 3, True),
        ("".join(f"{at}. A red door.\n" for at in range(1, 6)), True),
        ("It is 1" + "0" * 40, True),
        ("Very, very, very good. " + " ".join(map(str, range(50))), False),
        ("".join(f"Row {at} has a seat. " for at in range(9)), False),
        ("| a | b |\n|" + "-" * 40 + "|", False),
    ],
)
def test_a_loop_is_told_from_a_list(text, loops):
    detector = LoopDetector()
    assert any(detector.feed(text[at : at + 3]) for at in range(0, len(text), 3)) == loops
