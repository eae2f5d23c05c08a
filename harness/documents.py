"""Documents for tests and benchmarks: PDFs as a browser saves them, and a manual of over 50 pages."""

import random
import shutil
from pathlib import Path

from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

DOCUMENTS = Path(__file__).parents[1] / "benchmarks" / "documents"

_STYLE = (
    "body { font: 12pt sans-serif } td, th { padding: 4pt 14pt; text-align: left } table { border-collapse: collapse }"
)
RULED = "td, th { border: 1px solid gray }"
_DATA_SHEET = """
<h2 style="break-before: page">{name}</h2>

The {name} suits a house of up to {area} square metres. Its outdoor unit has {fans}, and is finished in {finish}.

| Specification | Value |
|---|---|
| Heat output | {output} kW |
| Weight | {weight} kg |
| Width | {width} mm |
| Height | {height} mm |
| Sound level | {sound} dB |
| Fuse | {fuse} A |
| Hot water tank | {tank} litres |
| Seasonal efficiency | {efficiency}% |
| Price | £{price} |

The {name} keeps its full output down to minus {cold} degrees. Below that, a backup heater of {backup} kW helps it.

The installer of a {name} must use pipes of {pipe} mm, and set the pump to speed {speed}.
The system must hold at least {volume} litres of water, or a buffer vessel is needed.

Spare parts for the {name} have numbers that begin with {part}. Its fan bearing should be replaced after {years} years.
"""


def save_as_pdf(browser, markdown, file, style=RULED):
    """With the running head and page numbers that a browser's print dialog adds."""
    page = browser.new_page()
    page.set_content(
        f"<title>Manual</title><style>{_STYLE} {style}</style>"
        + MarkdownIt("js-default", {"html": True}).render(markdown)
    )
    page.pdf(path=file, format="A4", display_header_footer=True, margin=dict.fromkeys(("top", "bottom"), "22mm"))
    page.close()


def write_manual(folder):
    """The written chapters, then a page of seeded figures for each of 48 models. Its questions are put beside it."""
    text, figures = (DOCUMENTS / "manual.md").read_text(), {}
    ranges = {"area": (60, 400), "weight": (70, 240), "width": (800, 1400), "height": (700, 1500), "sound": (38, 66)}
    ranges |= {"fuse": (13, 46), "tank": (150, 400), "efficiency": (380, 520), "price": (3000, 9900), "cold": (5, 20)}
    ranges |= {"backup": (2, 9), "pipe": (22, 42), "speed": (1, 6), "volume": (20, 140), "part": (100, 999)}
    chance = random.Random(0)
    for series in ("Fell", "Tarn", "Moor", "Dale", "Crag", "Holm", "Beck", "Scar"):
        for output in (4, 6, 8, 10, 12, 16):
            name, facts = f"{series} {output}", {key: chance.randint(*limits) for key, limits in ranges.items()}
            words = {"fans": chance.choice(["one fan", "two fans"]), "finish": chance.choice(["white", "anthracite"])}
            text += _DATA_SHEET.format(name=name, output=output, years=chance.randint(8, 14), **facts, **words)
            figures |= {f"{name} {key}": value for key, value in facts.items()}
    with sync_playwright() as playwright:
        save_as_pdf(playwright.chromium.launch(executable_path=shutil.which("chromium")), text, folder / "manual.pdf")
    for questions in DOCUMENTS.glob("manual*.tsv"):
        (folder / questions.name).write_text(questions.read_text().format_map(figures))
    return folder / "manual.pdf"
