"""The kinds of file that can be documents, and their names."""

import unicodedata

KINDS = {
    ".pdf": "PDF",
    ".docx": "Word",
    ".pptx": "PowerPoint",
    **dict.fromkeys((".xlsx", ".xlsm"), "Excel"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".html", ".htm"), "HTML"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    ".txt": "text",
    **dict.fromkeys((".png", ".jpg", ".jpeg"), "picture"),
}
OFFICE = ("Word", "PowerPoint", "Excel")
NAMES = "PDF, Word (.docx), PowerPoint (.pptx), Excel (.xlsx), CSV, HTML, Markdown, text, PNG or JPEG"


def document_name(name: str) -> str:
    """Returns the one form of a name. A Mac and a browser compose its accents differently."""
    return unicodedata.normalize("NFC", name).strip()
