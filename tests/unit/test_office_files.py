"""Word, PowerPoint, Excel, CSV and saved pages give what they show, and nothing that they hide."""

import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from openpyxl.comments import Comment
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from backend.documents.__main__ import read
from backend.documents.files import read_documents
from backend.errors import SetupError
from harness.prints import PLANS, photo_of, printed

pytestmark = pytest.mark.owner

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def said(file):
    return [each.text for each in read(file).passages]


def test_a_word_file(tmp_path):
    document = docx.Document()
    document.add_heading("Prices", 1)
    document.sections[0].footer.paragraphs[0].text = "Confidential draft"
    line = document.add_paragraph("The kettle costs ")
    line.add_run("£99 ").font.strike = True
    line.add_run("£40 to make, ").font.hidden = True
    line._p.append(parse_xml(f'<w:del {W} w:id="1" w:author="a"><w:r><w:delText>£89 </w:delText></w:r></w:del>'))
    document.add_comment(line.add_run("£79"), "Can we go lower?")
    line.add_run("1").font.superscript = True
    line.add_run(" today.")
    table = document.add_table(3, 3)
    for row, cells in zip(
        table.rows, [("Model", "Price", "Cover"), ("Mini", "£79", "2 years"), ("Max", "£129", "")], strict=True
    ):
        for cell, text in zip(row.cells, cells, strict=True):
            cell.text = text
    table.cell(1, 2).merge(table.cell(2, 2))
    document.add_picture(io.BytesIO(photo_of([("Descaler costs 6 pounds a bottle.",)])))
    document.add_paragraph("¹ While stocks last.")
    document.save(file := tmp_path / "sheet.docx")
    assert said(file) == [
        "The kettle costs £79 (While stocks last) today.",
        "Mini: Price £79, Cover 2 years.",
        "Max: Price £129, Cover 2 years.",
        "Descaler costs 6 pounds a bottle.",
    ]
    assert read(file).warnings == ("Read from a picture, so check the figures: under “Prices”.",)


def test_a_deck(tmp_path):
    deck = pptx.Presentation()

    def slide(title, *boxes):
        added = deck.slides.add_slide(deck.slide_layouts[5])
        for left, top, text in boxes:
            added.shapes.add_textbox(Inches(left), Inches(top), Inches(2.5), Inches(0.8)).text_frame.text = text
        added.shapes.title.text = title
        added.shapes._spTree.append(added.shapes.title.element)  # the title is stored last
        return added

    slide(
        "Twig", (1, 2, "It weighs 12 kg."), (30, 2, "Beside the slide.")
    ).notes_slide.notes_text_frame.text = "Secret."
    slide("Next year", (1, 2, "Prices will rise.")).element.set("show", "0")
    slide("Bough", (1, 2, "It weighs 19 kg."))
    slide("Club", (1, 2, "Seedling"), (5, 2, "Oak"), (1, 3, "£4 a month"), (5, 3, "£17 a month"))
    slide("Why", (1, 2, "Others"), (5, 2, "Ours"), (1, 3, "Setup takes six weeks."), (5, 3, "It is ready today."))
    (sales := CategoryChartData(number_format="0.0%")).categories = ["North", "South"]
    sales.add_series("Uptime", [0.995, 0.9])
    slide("Uptime").shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, 0, Inches(2), Inches(5), Inches(3), sales)
    deck.save(file := tmp_path / "deck.pptx")
    assert said(file) == [
        "Twig: It weighs 12 kg.",
        "Bough: It weighs 19 kg.",
        "Club: Seedling: £4 a month.",
        "Club: Oak: £17 a month.",
        "Others: Setup takes six weeks.",
        "Why: Ours: It is ready today.",
        "North: Uptime 99.5%.",
        "South: Uptime 90.0%.",
    ]
    assert [each.page for each in read(file).passages][:6] == [1, 3, 4, 4, 5, 5]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (1890.5, '"€"#,##0.00', "€1,890.50"),
        (0.15, "0%", "15%"),
        (2.25, '0.0" kg"', "2.3 kg"),
        (0.1 + 0.2, "General", "0.3"),
        (5012345678900, "General", "5012345678900"),
        (12, 'General" kg"', "12 kg"),
        (3, "[$£-809]#,##0.00", "£3.00"),
        (5, "#,##0.00\\ [$EUR]", "5.00 EUR"),
        (42, "00000", "00042"),
        (1.5, "# ?/?", "1 1/2"),
        (datetime.date(2027, 3, 4), "mm-dd-yy", "4 March 2027"),
        (datetime.time(14, 24), "h:mm AM/PM", "2:24 PM"),
    ],
)
def test_a_cell_is_read_as_it_is_displayed(tmp_path, value, code, shown):
    book = openpyxl.Workbook()
    book.active.append(["Part", "Note", "Figure"])
    book.active.append(["Drum", "steel", value])
    book.active["C2"].number_format = code
    book.save(file := tmp_path / "list.xlsx")
    assert read(file).passages[0].cells == (("Note", "steel"), ("Figure", shown))


def test_a_workbook_hides_what_excel_hides_and_names_what_it_cannot_read(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["Price list"], [], ["Part", "Our cost", "Price", "Days"], ["Drum", 11, 37, 3], ["Old belt", 1, 9, 1]]:
        sheet.append(row)
    for row in [["Blade", 5, 24, "=1+1"], [], ["Axle", 7, 28, 28]]:
        sheet.append(row)
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[5].hidden = True
    sheet["D4"].font, sheet["C4"].comment = Font(strike=True), Comment("Too cheap", "a")
    (margins := book.create_sheet("Margins")).append(["We make 70% on drums."])
    margins.sheet_state = "hidden"
    book.save(file := tmp_path / "list.xlsx")
    assert said(file) == [
        f"Price list: {each}." for each in ("Drum: Price 37", "Blade: Price 24", "Axle: Price 28, Days 28")
    ]
    assert "a formula has no result" in read(file).warnings[0]


@pytest.mark.parametrize("start", ["", "sep=;\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_csv_as_excel_saves_it(tmp_path, start, encoding):
    (file := tmp_path / "list.csv").write_bytes(
        f'{start}Part;Price\r\n"Drum™, steel";37,50 €\r\nAxle;28,00 €'.encode(encoding)
    )
    assert said(file) == ["Drum™, steel: Price 37,50 €.", "Axle: Price 28,00 €."]


def test_a_saved_page(tmp_path):
    (file := tmp_path / "help.html").write_text(
        """<title>Help</title><style>.was { text-decoration: line-through } .gone { display: none }</style>
        <header><a href="/">Acme home</a> Free call</header><nav>Products and more</nav>
        <div class="cookie-banner">We use cookies.</div><ul><li><a href="/a">Shop</a><li><a href="/b">Blog</a></ul>
        <div class="page has-sidebar"><h1>Kettle</h1><script>alert("x")</script><!-- Our cost is £20. -->
        <p>The kettle
        costs <span class="was">£99</span> £79. <a href="/more">Read more here</a>.</p><p class="gone">Sale ended.</p>
        <details><summary>Is it loud?</summary><p>No, it hums.</p></details>
        <dl><dt>Weight<dd>1 kg<dt>Colour<dd>red</dl></div><footer>© Acme</footer>"""
    )
    assert said(file) == [
        "The kettle costs £79.",
        "Is it loud? No, it hums.",
        "Weight: 1 kg.",
        "Colour: red.",
    ]


@pytest.mark.parametrize("name", ["scan.pdf", "scan.png"])
def test_a_scan_is_read_and_its_table_stays_a_table(tmp_path, name):
    printed(PLANS, turned=2).save(file := tmp_path / name)
    assert {"Price: Basic $5, Plus $12, Pro $29.", "Phone help: Basic: no, Plus: no, Pro: yes."} <= {*said(file)}
    assert read(file).warnings[0].startswith("Read from a picture")


def test_an_archive_that_unpacks_past_the_limit_is_refused_unopened(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 31 * 2**20)
    with pytest.raises(SetupError, match="unpacks to more than the limit"):
        read_documents([file])
