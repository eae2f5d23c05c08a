"""From an owner's files to passages."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.documents.__main__ import read
from backend.documents.files import find_files, read_documents
from backend.documents.passages import LONGEST_PASSAGE, cut_passages
from backend.documents.read import pdf
from backend.documents.read.markdown import markdown_blocks
from backend.errors import SetupError
from harness.documents import RULED, save_as_pdf
from tests.programs import chromium

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

SHEET = """# Café kettle

It boils a litre in three minutes. The body is steel, so it stays cool.

## Prices

| Model | Capacity | Price |
|---|---|---|
| Mini | 0.8 litres | €79 |
| Office | 3 litres | €189 |

## Questions

**Can I see one today?**

Yes. Demonstrations start every hour.
"""
SAID = [
    "Café kettle: It boils a litre in three minutes.",
    "The body is steel, so it stays cool.",
    "Mini: Capacity 0.8 litres, Price €79.",
    "Office: Capacity 3 litres, Price €189.",
    "Can I see one today? Yes.",
    "Demonstrations start every hour.",
]


def said(file):
    return [passage.text for passage in read(file).passages]


def cut(markdown):
    return [passage.text for passage in cut_passages(markdown_blocks(markdown), "sheet.md")]


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.chromium.launch(executable_path=chromium()) as browser:
        yield browser


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_sheet_gives_the_same_passages_however_it_was_saved(tmp_path, encoding, line_end):
    (file := tmp_path / "sheet.md").write_bytes(SHEET.replace("\n", line_end).encode(encoding))
    assert said(file) == SAID


@pytest.mark.owner
@pytest.mark.parametrize("style", [RULED, ""], ids=["ruled", "unruled"])
def test_a_pdf_gives_the_passages_of_its_source_with_their_page(tmp_path, browser, style):
    save_as_pdf(browser, SHEET, file := tmp_path / "sheet.pdf", style)
    assert said(file) == SAID
    assert {(each.section, each.page) for each in read(file).passages if "€" in each.text} == {("Prices", 1)}


@pytest.mark.owner
def test_a_pdfs_columns_and_page_breaks_cut_no_sentence_and_its_running_heads_are_left_out(tmp_path, browser):
    sentences = [
        f"Part {number} is held by {number + 2} screws and must be checked each spring." for number in range(250)
    ]
    save_as_pdf(browser, " ".join(sentences), file := tmp_path / "long.pdf", "p { columns: 2 }")
    assert said(file) == sentences
    assert read(file).passages[-1].page > 2


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        (
            "The picture can be up to 120\ninches across. Focus is\nautomatic.",
            ["The picture can be up to 120 inches across.", "Focus is automatic."],
        ),
        ("Model\tPrice\tColour\nGo\t$349\tred", ["Go: Price $349, Colour red."]),
        ("Q: Is there an API?\nA: Only on the Business plan.", ["Is there an API? Only on the Business plan."]),
        (
            "Never:\n\n- put it in a dishwasher or a microwave\n- leave it outside in the rain",
            ["Never: put it in a dishwasher or a microwave.", "Never: leave it outside in the rain."],
        ),
        ("It costs ~~$99~~ $79. <!-- Our cost is $20. -->", ["It costs $79."]),
        ("---\ntitle: Draft\n---\nSee [the shop](https://example.com).", ["See the shop."]),
        ("| Plan | API |\n|---|---|\n| Team | ✓ |\n| Solo | ✗ |", ["Team: API: yes.", "Solo: API: no."]),
    ],
)
def test_each_passage_can_be_said_by_itself(text, passages):
    assert cut(text) == passages


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("Do not\n\n- Put it in a dishwasher.\n- Drop it.", ["Do not: Put it in a dishwasher.", "Do not: Drop it."]),
        ("Never:\nPut it in a dishwasher.\nDrop it.", ["Never: Put it in a dishwasher.", "Never: Drop it."]),
        (
            "These are not covered.\n\n- Rust.\n- Dents.",
            ["These are not covered. Rust.", "These are not covered. Dents."],
        ),
        ("## Not covered\n\nRust.\nDents.", ["Not covered: Rust.", "Not covered: Dents."]),
        ("## Exclusions\n### Water\n- Damage by floods.", ["Exclusions: Damage by floods."]),
        ("It costs <del>$99</del> $79.", ["It costs $79."]),
        (
            "# Kettles\n## Max\n### Price\nJust $129.\n## Mini\n### Price\nIt costs $79.",
            ["Max: Price: Just $129.", "Mini: Price: It costs $79."],
        ),
        (
            "## Solo\nIncludes 5 seats.\n## Team\nIncludes 20 seats.",
            ["Solo: Includes 5 seats.", "Team: Includes 20 seats."],
        ),
        ("- Max\n  - Price: $129\n- Mini\n  - Price: $79", ["Max: Price: $129.", "Mini: Price: $79."]),
        ("For students:\n\n| Plan | Price |\n|-|-|\n| Solo | $3 |", ["For students: Solo: Price $3."]),
        ("| Item | Price |\n|-|-|\n| Used | |\n| Max | $60 |", ["Used: Max: Price $60."]),
        ("| Days | Price |\n|-|-|\n| 3 | $20 |", ["Days 3: Price $20."]),
        ("Monday\t9:00\t17:00\nFriday\t9:00\t15:30", ["Monday: 9:00, 17:00.", "Friday: 9:00, 15:30."]),
        ("Year\t2024\t2025\nStaff\t12\t30", ["Staff: 2024: 12, 2025: 30."]),
        ("**Is the 1.7 litre one sold in the U.S.?**\n\nYes.", ["Is the 1.7 litre one sold in the U.S.? Yes."]),
        ("It leaks. What now?\nRing us.", ["It leaks. What now? Ring us."]),
        ("1. Is it safe?\n\nYes.\n\n2. Is it loud?\n\nNo.", ["Is it safe? Yes.", "Is it loud? No."]),
        ("### 1. Is it safe?\n\nYes.", ["Is it safe? Yes."]),
    ],
)
def test_a_passage_keeps_the_words_that_give_it_its_meaning(text, passages):
    assert cut(text) == passages


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("## Show price: $499\n## Colours\nWe sell red ones.", "Show price: $499"),
        ("FREE SHIPPING TO EUROPE\n\nOrder at the stand.", "FREE SHIPPING TO EUROPE"),
        ("NO CONTRACT\n\nCANCEL AT ANY TIME\n\nAsk us.", "NO CONTRACT"),
        ("The lid is made of glass.\n-----\nAsk us.", "The lid is made of glass"),
        ("| In the box |\n|-|\n| Kettle |\n| Base |", "In the box: Kettle, Base"),
        ("Press <Power> twice.", "Press Power twice"),
    ],
)
def test_a_fact_is_kept_however_it_is_set(text, fact):
    assert fact in " ".join(cut(text))


def test_a_flyers_large_lines_are_facts_beside_its_small_print(tmp_path, browser):
    facts = ["Only $499 until Friday", "Free shipping to all of Europe", "It boils a litre in three minutes."]
    lines = "".join(f"<p style='font-size: {24 - 4 * at}pt'>{fact}</p>" for at, fact in enumerate(facts))
    save_as_pdf(browser, f"{lines}<p style='font-size: 7pt'>{'Terms apply. ' * 60}</p>", file := tmp_path / "flyer.pdf")
    assert [fact for fact in facts if not any(fact in each for each in said(file))] == []


def test_sheets_with_the_same_headings_say_whose_they_are(tmp_path):
    for name, price in (("Max", 129), ("Mini", 79)):
        (tmp_path / f"{name}.md").write_text(f"# {name}\n## Price\nThe kettle costs ${price}.")
    files = read_documents([tmp_path]).passages
    assert [passage.text for (passage,) in files] == ["Max: The kettle costs $129.", "Mini: The kettle costs $79."]


PIECES = ["# ", "## ", "- ", "1. ", "| ", "|---|---|", "**", "Q: ", "A: ", "?", ". ", ":", "\n", "\n\n", "\t", "   "]
PIECES += ["<b>", "<table><td>", "```", "> ", "Price", "YES", "79", "it boils", "x" * 700, "你好", "•"]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_short_passages_with_no_figure_that_it_lacks(text):
    for passage in cut(text):
        assert 0 < len(passage) <= LONGEST_PASSAGE
        assert set(re.findall(r"\d", passage)) <= set(text)


SHAPES = ["{}", "- {}", "> {}", "## Part\n{}", "Why?\n{}", "**{}**", "# {}", "{}\n---", "- Kit\n  - {}", "Note:\n{}"]


@quick
@given(st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from(["\n", "\n\n"])), max_size=12))
def test_no_sentence_is_lost(layout):
    facts = [f"Bolt {number}x is made of steel." for number in range(len(layout))]
    text = "".join(shape.format(fact) + gap for fact, (shape, gap) in zip(facts, layout, strict=True))
    whole = " ".join(cut(text))
    assert [fact for fact in facts if fact.rstrip(".") not in whole] == []


@pytest.mark.owner
def test_what_cannot_be_used_is_refused_by_name(tmp_path):
    Image.new("RGB", (800, 1100), "ivory").save(tmp_path / "scan.pdf")
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    (tmp_path / "huge.md").write_text("word " * 500_000)
    (tmp_path / "sheet.docx").touch()
    (tmp_path / "sheet.doc").touch()
    reasons = {"scan.pdf": "no text", "broken.pdf": "damaged", "huge.md": "limit is 2", "sheet.doc": "Export it"}
    reasons |= {"sheet.docx": "damaged.*Word"}
    for name, reason in reasons.items():
        with pytest.raises(SetupError, match=f"{name}.*{reason}"):
            read_documents([tmp_path / name])


def test_a_pdf_past_the_limit_of_pages_is_refused_before_it_is_read(tmp_path):
    page = Image.new("1", (8, 8))
    page.save(tmp_path / "long.pdf", save_all=True, append_images=[page] * pdf.MOST_PAGES)
    with pytest.raises(SetupError, match="501 pages, and the limit is 500"):
        read(tmp_path / "long.pdf")


def test_a_folder_gives_its_documents_and_names_what_is_left_out(tmp_path):
    for name in (
        "a.MD",
        "faq/b.txt",
        "faq/prices.ods",
        "faq/page_files/c.html",
        ".DS_Store",
        "~$a.md",
        "__MACOSX/._a.MD",
        "Thumbs.db",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    files, (warning,) = find_files([tmp_path, tmp_path / "a.MD"])
    assert ([file.name for file in files], "prices.ods was left out" in warning) == (["a.MD", "b.txt"], True)


@pytest.mark.parametrize("above", ["", "## Not sold in Ireland\n\n"])
def test_a_data_sheets_cell_names_its_product_once(above):
    sheet = "### Fell {}\n\n| Specification | Value |\n|---|---|\n| Weight | {} kg |\n| Width | {} mm |\n\n"
    text = f"# Heat pumps\n\n{above}" + "".join(sheet.format(each, 40 * each, 200 * each) for each in (4, 6, 8))
    said = [each.text for each in cut_passages(markdown_blocks(text), "pumps.md") if each.is_a_row]
    lead = "Not sold in Ireland: " * bool(above)
    assert said[:2] == [f"{lead}Fell 4: Weight: 160 kg.", f"{lead}Fell 4: Width: 800 mm."]
