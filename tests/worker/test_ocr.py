"""The real OCR models, on print as a phone gives it."""

import pytest

from backend.media import ocr as module
from backend.media.ocr import Ocr
from harness.prints import PLANS, RECEIPT, printed
from harness.samples import picture

pytestmark = pytest.mark.owner


@pytest.fixture(scope="module")
def ocr():
    return Ocr(2)


def cells(reading):
    return [tuple(phrase.text for phrase in line) for line in reading.lines]


@pytest.mark.parametrize("degrees", [0, 8, -25, 90, 180, 265])
def test_rows_stay_together_however_the_phone_was_held(ocr, degrees):
    assert cells(ocr.read(printed(RECEIPT, turned=degrees)))[3:] == RECEIPT[3:]


def test_a_phrase_has_the_corners_of_its_place_in_the_picture_as_it_was_sent(ocr):
    (first,), *_ = ocr.read(printed(RECEIPT, turned=180)).lines
    assert first.text == "Corner Bakery"
    assert all(x > 0.3 and y > 0.8 for x, y in first.corners)


def test_a_column_of_prose_is_read_to_its_end(ocr):
    left = ["The kiln is lit before dawn and", "it burns for most of the day,", "so the yard is always warm."]
    right = ["Glazes are mixed by hand in", "small tubs at the back of the", "shed, where nobody may smoke."]
    assert ocr.read(printed(list(zip(left, right, strict=True)), column=480)).text.splitlines() == left + right


def test_a_long_screenshot_is_read_to_its_end(ocr):
    rows = [(f"Order {4100 + 7 * at}",) for at in range(70)]
    assert ocr.read(printed(rows)).text.splitlines() == [text for (text,) in rows]


def test_a_picture_with_no_text_has_none(ocr):
    assert ocr.read(picture()).lines == ()


def test_text_past_the_limit_is_not_cut_in_silence(ocr, monkeypatch):
    monkeypatch.setattr(module, "MAX_PHRASES", 3)
    reading = ocr.read(printed(PLANS))
    assert (cells(reading), reading.is_whole) == ([PLANS[0][1:]], False)


@pytest.mark.parametrize(
    "lines",
    [
        ["Доставка по городу", "Пельмени с уксусом 420"],
        ["ساعات العمل اليومية", "التوصيل مجاني"],
        ["שעות הפתיחה שלנו", "מחיר 25 שקלים"],
    ],
    ids=["Cyrillic", "Arabic", "Hebrew"],
)
def test_a_script_that_cannot_be_read_is_left_out_and_reported(ocr, lines):
    reading = ocr.read(printed([(each,) for each in ["Opening hours", *lines]], font_file="DejaVuSans.ttf"))
    assert (reading.text, reading.is_legible) == ("Opening hours", False)


def test_accents_and_dotted_leaders_are_legible(ocr):
    reading = ocr.read(
        printed([("Crème brûlée .................. 6.50",), ("Größe für Señoras",)], font_file="DejaVuSans.ttf")
    )
    assert "Crème brûlée" in reading.text and reading.is_legible
