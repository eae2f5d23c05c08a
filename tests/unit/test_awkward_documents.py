"""Documents that other tools misread. Each must give its fact, and no false one."""

import pytest

from backend.documents.__main__ import read
from backend.documents.files import read_documents
from harness.documents import RULED, save_as_pdf
from harness.samples import shared
from tests.programs import chromium

pytestmark = pytest.mark.owner

CASES = {
    "banded_rows.pdf": ("Earby: Charge £16", "£14 £16"),
    "continued_table.pdf": ("Drive belt: Retail £16, Trade £12", None),
    "covered_text.pdf": ("costs £48", "£35|£20"),
    "dingbat_ticks.pdf": ("Reverse gear: Twig: no", "Twig 8"),
    "fake_bold.pdf": ("45 mm", "4455"),
    "filled_form.pdf": ("Show discount: 15 percent", None),
    "footnote.md": ("Delivery is free (Only on orders over £300", "^1"),
    "html_table.md": ("Bough: Guarantee 2 years, Motor induction", "New £19"),
    "hyphenated.pdf": ("obstruction", None),
    "margin_line.pdf": ("Quenby Trunk: Price: £460", None),
    "merged_cells.pdf": ("Bough: Price £279, Guarantee 2 years", None),
    "next_page_table.pdf": ("Motor swap: Parts £110, Labour £55", "Deposit £55"),
    "open_table_gap.pdf": ("Trailer: To hire £30", "buy £30"),
    "open_table_wrapped.pdf": ("Sharpening of the cutting drum: Price £37", None),
    "price_cards.pdf": ("Sapling: Price £9 a month", "£4 a month £9"),
    "raised_marks.pdf": ("£24.99", "1491|2499"),
    "sideways.pdf": ("Grease the bearings: Interval every 25 hours", None),
    "slides.pdf": ("Quenby Bough: It weighs 19 kg", "Bough: It weighs 31"),
    "struck_out.pdf": ("costs £279", "329|free"),
    "styled_out.md": ("costs £460", "520"),
    "sup_marks.md": ("£6.49", "351|649"),
    "task_list.md": ("Safety goggles: no", None),
    "trade_marks.md": ("costs £44", "Â"),
    "two_row_header.pdf": ("Weekend £57", None),
    "warn_no_letter_map.pdf": ("94 decibels", "cid"),
    "warn_pasted_picture.pdf": ("Bough 279 pounds", None),
    "watermark.pdf": ("Twig: Weight 12 kg", "PROOF"),
    "wrapped_bullets.pdf": ("free of charge only when you buy a Trunk", None),
}


def text_of(file):
    return "\n".join(passage.text for passage in read(file).passages)


@pytest.mark.parametrize(("name", "fact", "never"), [(name, *each) for name, each in CASES.items()])
def test_each_known_kind(name, fact, never):
    text = text_of(shared(f"data/awkward-documents/{name}"))
    assert fact in text and not any(each in text for each in (never or "\0").split("|"))


def test_pages_that_name_their_product_only_in_their_front_matter():
    files = read_documents([shared("data/awkward-documents/front_matter")]).passages
    assert files[0][0].text == "Quenby Twig: The bag holds 35 litres."


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.chromium.launch(executable_path=chromium()) as browser:
        yield browser


INTRO = "# Orla lamps\n\nOrla lamps are made by hand in a shed by the sea, and sent all over the world.\n\n"
TABLE = "<table><tr><th>Lamp<th>Price<th>Cover<tr><td>Dot<td>{}<td rowspan=2>3 years<tr><td>Arc<td>$95</table>"
CARD = "<div style='width: 30%'><h3>{}</h3><h2>${} a year</h2><p>{}</p></div>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("html", "fact", "never"),
    [
        ("The Dot costs $58<sup>2</sup> with a bulb.\n\n<sup>2</sup> Until June.", "$58 (Until June) with", "582"),
        ("A stand costs $19*.\n\nIt folds flat.\n\n<small>\\*With a lamp</small>", "$19 (With a lamp)", None),
        (
            "<div style='display: flex; gap: 40px'>"
            + "".join(
                f"<div style='flex: 1'><h2>{name}</h2><p>A lamp for a desk or a shelf, with an arm that turns around "
                f"and folds.</p><p>Price: ${price}</p><p>Weight: {weight} kg</p></div>"
                for name, price, weight in [("Halo", 34, 2), ("Nimbus", 59, 3)]
            )
            + "</div>",
            "Nimbus: Price: $59",
            "Halo Nimbus",
        ),
        ("A bulb costs $7<sup>95</sup> by post.", "$7.95", "795"),
        ("The shade covers 2 m<sup>2</sup> of floor.", "2 m² of", None),
        ("The Arc costs <s>$120</s> $95 now.", "costs $95 now", "120"),
        (
            "It ships in 4 days. <span style='color: white; print-color-adjust: exact'>It ships in 9 days.</span>",
            "4 days",
            "9 days",
        ),
        (
            "<p style='position: relative'>A shade costs $30 extra.<span style='position: absolute; inset: 0; "
            "background: white'>A shade costs $45 extra.</span></p>",
            "$45",
            "$30",
        ),
        (TABLE.format("$58"), "Arc: Price $95, Cover 3 years", None),
        (TABLE.format("<s>$70</s> $58<sup>1</sup>"), "Dot: Price $58,", "$70|581"),
        (
            TABLE.format("$58") + "<p style='position: absolute; top: 90pt; rotate: -30deg; font-size: 50pt; "
            "opacity: .2'>DRAFT 77</p>",
            "Dot: Price $58",
            "77",
        ),
        (
            "<div style='display: flex'>"
            + "".join(
                CARD.format(*each)
                for each in [("Glow", 20, "One repair"), ("Beam", 45, "Two repairs"), ("Sun", 90, "Any repair")]
            )
            + "</div>",
            "Beam: Price $45 a year",
            "$20 a year $45",
        ),
    ],
)
def test_the_same_kinds_as_a_browser_prints_them(tmp_path, browser, html, fact, never):
    save_as_pdf(browser, INTRO + html, file := tmp_path / "sheet.pdf", RULED)
    text = text_of(file)
    assert fact in text and not any(each in text for each in (never or "\0").split("|")), text
