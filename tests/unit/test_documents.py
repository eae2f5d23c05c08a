"""From an owner's files to passages."""

import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.documents import pdf
from backend.documents.__main__ import read
from backend.documents.files import find_files, read_documents
from backend.documents.markdown import markdown_blocks
from backend.documents.passages import LONGEST_PASSAGE, cut_passages
from backend.errors import SetupError
from harness.documents import RULED, save_as_pdf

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
    "It boils a litre in three minutes.",
    "The body is steel, so it stays cool.",
    "Mini: Capacity 0.8 litres, Price €79.",
    "Office: Capacity 3 litres, Price €189.",
    "Can I see one today? Yes. Demonstrations start every hour.",
]


def said(file):
    return list(dict.fromkeys(passage["text"] for passage in read(file)["passages"]))


def cut(markdown):
    return list(dict.fromkeys(passage.text for passage in cut_passages(markdown_blocks(markdown), "sheet.md")))


@pytest.fixture(scope="module")
def browser(playwright):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on the PATH, to save PDFs")
    with playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser:
        yield browser


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_sheet_gives_the_same_passages_however_it_was_saved(tmp_path, encoding, line_end):
    (file := tmp_path / "sheet.md").write_bytes(SHEET.replace("\n", line_end).encode(encoding))
    assert said(file) == SAID


@pytest.mark.parametrize("style", [RULED, ""], ids=["ruled", "unruled"])
def test_a_pdf_gives_the_passages_of_its_source_with_their_page(tmp_path, browser, style):
    save_as_pdf(browser, SHEET, file := tmp_path / "sheet.pdf", style)
    assert said(file) == SAID
    assert {(each["section"], each["page"]) for each in read(file)["passages"] if "€" in each["text"]} == {
        ("Prices", 1)
    }


def test_a_pdfs_columns_and_page_breaks_cut_no_sentence_and_its_running_heads_are_left_out(tmp_path, browser):
    sentences = [
        f"Part {number} is held by {number + 2} screws and must be checked each spring." for number in range(250)
    ]
    save_as_pdf(browser, " ".join(sentences), file := tmp_path / "long.pdf", "p { columns: 2 }")
    assert said(file) == sentences
    assert read(file)["passages"][-1]["page"] > 2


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
        ("| Plan | API |\n|---|---|\n| Team | ✓ |\n| Solo | ✗ |", ["Team: API yes.", "Solo: API no."]),
    ],
)
def test_each_passage_can_be_said_by_itself(text, passages):
    assert cut(text) == passages


PIECES = ["# ", "## ", "- ", "1. ", "| ", "|---|---|", "**", "Q: ", "A: ", "?", ". ", ":", "\n", "\n\n", "\t", "   "]
PIECES += ["<b>", "<table><td>", "```", "> ", "Price", "YES", "79", "it boils", "x" * 700, "你好", "•"]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_short_passages_with_no_figure_that_it_lacks(text):
    for passage in cut(text):
        assert 0 < len(passage) <= LONGEST_PASSAGE
        assert set(re.findall(r"\d", passage)) <= set(text)


SHAPES = ["{}", "- {}", "> {}", "## Part\n{}", "Why?\n{}", "**{}**"]


@quick
@given(st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from(["\n", "\n\n"])), max_size=12))
def test_no_sentence_is_lost(layout):
    facts = [f"Bolt {number}x is made of steel." for number in range(len(layout))]
    text = "".join(shape.format(fact) + gap for fact, (shape, gap) in zip(facts, layout, strict=True))
    whole = " ".join(cut(text))
    assert [fact for fact in facts if fact.rstrip(".") not in whole] == []


def test_what_cannot_be_used_is_refused_by_name(tmp_path):
    Image.new("RGB", (800, 1100), "ivory").save(tmp_path / "scan.pdf")
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    (tmp_path / "huge.md").write_text("word " * 500_000)
    (tmp_path / "sheet.docx").touch()
    reasons = {"scan.pdf": "scan.*OCR", "broken.pdf": "damaged", "huge.md": "limit is 2", "sheet.docx": "Export it"}
    for name, reason in reasons.items():
        with pytest.raises(SetupError, match=f"{name}.*{reason}"):
            read_documents([tmp_path / name])


def test_a_pdf_past_the_limit_of_pages_is_refused_before_it_is_read(tmp_path):
    page = Image.new("1", (8, 8))
    page.save(tmp_path / "long.pdf", save_all=True, append_images=[page] * pdf.MOST_PAGES)
    with pytest.raises(SetupError, match="501 pages, and the limit is 500"):
        read(tmp_path / "long.pdf")


def test_a_folder_gives_its_documents_and_names_what_is_left_out(tmp_path):
    for name in ("a.MD", "faq/b.txt", "faq/prices.xlsx", ".DS_Store", "~$a.md", "__MACOSX/._a.MD", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    files, (warning,) = find_files([tmp_path, tmp_path / "a.MD"])
    assert ([file.name for file in files], "prices.xlsx was left out" in warning) == (["a.MD", "b.txt"], True)
