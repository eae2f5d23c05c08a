"""Pictures of print, made up for tests: a receipt, a label, a card and a table."""

from PIL import Image, ImageDraw, ImageFont

from harness.samples import picture_bytes

RECEIPT = [
    ("Corner Bakery",),
    ("12 Mill Lane, Harwick",),
    ("14/03/2026 09:41",),
    ("Rye loaf", "3.80"),
    ("Almond tart", "4.45"),
    ("Total", "8.25"),
    ("Cash", "10.00"),
    ("Change", "1.75"),
]
CARD = [("Maria Okafor",), ("Head of Sales, Brightwell Ltd",), ("+44 20 7946 0321",)]
PLANS = [
    ("", "Basic", "Plus", "Pro"),
    ("Price", "$5", "$12", "$29"),
    ("Users", "10", "50", "250"),
    ("Storage", "20 GB", "100 GB", "500 GB"),
    ("Phone help", "No", "No", "Yes"),
]


def printed(rows, column=260, turned=0, size=30, font_file=None):
    """Each row's cells stand in columns. `turned` is in degrees."""
    font = ImageFont.truetype(font_file, size) if font_file else ImageFont.load_default(size)
    width = max(column * at + font.getlength(cell) for row in rows for at, cell in enumerate(row))
    page = Image.new("RGB", (int(width) + 80, 2 * size * len(rows) + 60), "#fbf8f0")
    for line, row in enumerate(rows):
        for at, cell in enumerate(row):
            ImageDraw.Draw(page).text((40 + column * at, 40 + 2 * size * line), cell, "#222", font)
    return page.rotate(turned, Image.Resampling.BICUBIC, expand=True, fillcolor="#765")


def photo_of(rows, **options):
    return picture_bytes(printed(rows, **options), "JPEG", quality=85)
