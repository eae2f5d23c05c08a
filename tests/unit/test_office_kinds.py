"""Files that hide text, or whose figures are easily made false. Each gives its facts, and accounts for its words."""

import io
import re
import zipfile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.documents.__main__ import read
from backend.documents.files import read_documents
from backend.documents.read.number_formats import formatted
from backend.errors import SetupError
from harness.samples import shared

pytestmark = pytest.mark.owner

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
CASES = {
    "band_after_rows.xlsx": ("Ex-display only: Blaze: Price £199", None),
    "chart_titles.pptx": ("Heated area, in square metres: Cinder: 2026: 20", None),
    "cropped_picture.pptx": ("Cinder: £310", "131|177"),
    "equation.docx": ("1 1/2 metres", None),
    "equation_box.pptx": ("The Cinder costs £310", None),
    "grouped_rows.xlsx": ("Covers: Tall cover: Buy £44, Hire a week £6", None),
    "hidden_by_format.xlsx": ("Ember: Price £240", "Kolvik"),
    "hidden_by_style.docx": ("A rain cover costs £29", "185|39"),
    "last_line_footnote.docx": ("Show price £199", None),
    "late_row.docx": ("Parcel Large, Charge £15, Days 4", None),
    "nested_table.docx": ("Cinder: Price £310, Output 12 kW; Weight 19 kg", None),
    "raised_pence.png": ("£29.99", None),
    "second_header.xlsx": ("Full care: Monthly £9, Yearly £95", None),
    "semicolons.csv": ("Ember: Price, EUR 240,50", None),
    "sheet_text_box.xlsx": ("All prices exclude VAT", None),
    "simple_field.docx": ("costs £269", None),
    "soft_breaks.pptx": ("Tall cover: £44", None),
    "stacked_cells.docx": ("Propane: Bottle 13 kg, Price £41", None),
    "struck_price.png": ("£199", "240"),
    "symbol_font.docx": ("5 µm", None),
    "tabbed_list.docx": ("Hose change: Members £18, Others £26", None),
    "warn_word_chart.docx": ("Ember: Hours on one bottle 28", None),
    "white_cells.xlsx": ("Ember: Price £240", "131"),
    "wingdings_ticks.xlsx": ("Ember: Timer: no, Remote control: no, Tilt switch: yes", None),
}


def said(file):
    return "\n".join(each.text for each in read(file).passages)


@pytest.mark.parametrize(("name", "fact", "never"), [(name, *each) for name, each in CASES.items()])
def test_each_known_kind(name, fact, never):
    content = read(shared(f"data/office-documents/{name}"))
    text = "\n".join(each.text for each in content.passages)
    assert fact in text and not (never and re.search(never, text))
    assert not [each for each in content.warnings if each.startswith("Not read")]


WRAPPERS = {
    "<w:p><w:r><w:t>{}</w:t></w:r></w:p>": "shown",
    "<w:p><w:smartTag><w:r><w:t>{}</w:t></w:r></w:smartTag></w:p>": "shown",
    "<w:sdt><w:sdtContent><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:sdtContent></w:sdt>": "shown",
    "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc></w:tr></w:tbl>": "shown",
    "<w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>{}</w:t></w:r></w:p>": "hidden",
    '<w:p><w:r><w:rPr><w:color w:val="FFFFFF"/></w:rPr><w:t>{}</w:t></w:r></w:p>': "hidden",
    "<w:p><w:r><w:future><w:t>{}</w:t></w:future></w:r></w:p>": "unknown",
    "<w:future><w:r><w:t>{}</w:t></w:r></w:future>": "unknown",
}
words = st.text("abcdefghijklmnopqrstuvwxyz", min_size=7, max_size=10)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.dictionaries(words, st.sampled_from(list(WRAPPERS)), max_size=6))
def test_each_word_is_said_or_hidden_or_reported(tmp_path_factory, placed):
    document = docx.Document()
    document.add_paragraph("It is a kettle.")
    for number, (word, wrapper) in enumerate(placed.items()):
        document.add_heading(f"Part {number}", 2)
        document.element.body.sectPr.addprevious(parse_xml(f"<w:body {W}>{wrapper.format(word)}</w:body>")[0])
    document.save(file := tmp_path_factory.mktemp("words") / "words.docx")
    content = read(file)
    for word, wrapper in placed.items():
        is_said, is_reported = any(word in each.text for each in content.passages), word in " ".join(content.warnings)
        assert (is_said, is_reported) == (WRAPPERS[wrapper] == "shown", WRAPPERS[wrapper] == "unknown")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.96, '0.0 "kg"', "1.0 kg"),
        (0.999, '"£"0.00', "£1.00"),
        (1899, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1,899.00"),
        (90 / 86400, "mm:ss", "01:30"),
        (2.675, "0.00", "2.68"),
        (0.125, "0.0%", "12.5%"),
        (131, ";;;", ""),
    ],
)
def test_a_number_as_it_is_displayed(value, code, shown):
    assert formatted(value, code).strip() == shown


def test_a_saved_page_is_read_with_its_style_sheets_and_again_when_they_change(tmp_path):
    (tmp_path / "shop_files").mkdir()
    (sheet := tmp_path / "shop_files" / "main.css").write_text(
        ".a { text-decoration: line-through } .b { display: none }"
    )
    (page := tmp_path / "shop.html").write_text(
        '<link rel="stylesheet" href="shop_files/main.css"><h1>Kettle</h1>'
        '<p>It costs <span class="a">£99</span> £79.</p>'
        '<p class="b">Sold out.</p><div class="card-footer">It has a lid.</div>'
    )
    assert [each.own for each in read_documents([page]).passages[0]] == ["It costs £79.", "It has a lid."]
    sheet.write_text(".a { display: none }")
    assert "Sold out." in [each.own for each in read_documents([page]).passages[0]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.md", "".join(f"{'  ' * at}- level\n" for at in range(30)) + "\nThe end is here."),
        ("page.html", "<div>" * 1000 + "<p>Deep.</p>" + "</div>" * 1000 + "<p>The end is here.</p>"),
        ("word.txt", "a" * 20_000 + "\n\nThe end is here."),
    ],
    ids=["list", "page", "word"],
)
def test_depth_or_length_drops_nothing_after_it(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert "The end is here." in said(tmp_path / name)


PRICES = [("Model", "Price", "Weight"), ("Mini", "£79", "2 kg"), ("Max", "£129", "3 kg")]


@pytest.mark.parametrize(
    "rows",
    [
        PRICES,
        [("Our kettles", None, None), (), *PRICES],
        [(None, "Details", None), *PRICES],
        [row[::-1] for row in PRICES],
        [PRICES[0], (None, "£", "kg"), ("Mini", 79, 2), ("Max", 129, 3)],
        [*PRICES[:2], (), PRICES[2]],
    ],
)
@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_a_price_list_however_it_is_laid_out(tmp_path, rows, suffix):
    if (file := tmp_path / f"prices{suffix}").suffix == ".csv":
        file.write_text("\n".join(",".join(str(cell or "") for cell in row) for row in rows))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file)
    (row,) = (each.text for each in read(file).passages if each.name == "Max")
    assert "Price £129" in row and "Weight 3 kg" in row


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("backend.documents.files.run_to_its_end", lambda *_: pytest.fail("It was parsed"))
    (tmp_path / "long.csv").write_text("Part,Price\n" + "Bolt,4\n" * 25_000)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", "<w:p><w:r><w:t>A line.</w:t></w:r></w:p>" * 650_000)
    (tmp_path / "long.docx").write_bytes(data.getvalue())
    for name in ("long.csv", "long.docx"):
        with pytest.raises(SetupError, match=f"{name} cannot be used: .* the limit"):
            read_documents([tmp_path / name])
