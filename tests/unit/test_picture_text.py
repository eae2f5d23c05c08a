"""Layout, figures, loops and tables, with no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.media.reading import Phrase, Reading, in_lines
from backend.showcase.pictures.excerpts import PictureText
from backend.showcase.pictures.figures import figures_in, known_figures, where_it_stands
from backend.text.loops import LoopDetector

places = st.tuples(st.floats(0, 900), st.floats(0, 300), st.floats(1, 400), st.floats(1, 40))
texts = st.sampled_from(["Total", "4.50", "12", "one two three four five six", "Name", "03/04/18", "-", "1,2.3"])


def reading(*rows):
    cells = ((text, 200 * at, 30 * line) for line, row in enumerate(rows) for at, text in enumerate(row) if text)
    return Reading(in_lines([Phrase(text, x, y, x + 150, y + 24) for text, x, y in cells]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(texts, places), min_size=1, max_size=30))
def test_any_layout_keeps_every_phrase_once_and_can_be_worded(found):
    phrases = [Phrase(text, x, y, x + width, y + height) for text, (x, y, width, height) in found]
    read = Reading(in_lines(phrases))
    assert sorted(each for line in read.lines for each in line) == sorted(phrases)
    text = PictureText(read)
    assert {*text.always.splitlines(), *text.for_question("What is the total?").splitlines()} <= {*text.lines}
    assert {*where_it_stands("It is 4.50.", "What is the total?", read)} <= {*phrases}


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


def test_a_tax_table_is_left_out_unless_it_is_asked_about():
    text = PictureText(
        reading(["Total", "17.70"], ["19/02/18 16:45"], ["Summary", "Net", "Tax"], ["Total", "16.71", "0.99"], ["Bye"])
    )
    assert text.always == "Total: 17.70\nDate: 19/02/18 16:45\nBye"
    assert text.for_question("What is the total?") == ""
    assert "Summary: Total, Net: 16.71, Tax: 0.99" in text.for_question("How much tax did I pay?")


def test_of_a_long_text_a_model_gets_the_ends_and_the_lines_that_are_asked_about():
    text = PictureText(reading(*([f"The parcel for order {4100 + at} ships on day {at}"] for at in range(100))))
    assert ["4100" in text.always, "4150" in text.always, "4199" in text.always] == [True, False, True]
    assert text.for_question("When does order 4150 ship?").startswith("The parcel for order 4150 ships on day 50")


def test_a_chart_is_known_by_its_axis():
    assert PictureText(reading(["Sales"], ["75"], ["50"], ["25"], ["0"], ["", "May", "June"])).is_a_chart
    assert not PictureText(reading(["1", "Tea"], ["2", "Cake"], ["3", "Jam"], ["4", "Buns"])).is_a_chart


def test_of_two_lines_with_the_figure_the_one_that_was_asked_about_is_marked():
    read = reading(["Cash", "8.25"], ["Total", "8.25"], ["Change", "0.00"])
    assert where_it_stands("It is 8.25.", "What is the total?", read) == list(read.lines[1])
    assert where_it_stands("A crumpled piece of paper.", "What is it?", read) == []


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
