"""The kinds of file that can be documents, and how large each may be."""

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


def most_megabytes(kind: str) -> int:
    return 2 if kind in ("CSV", "Markdown", "text") else 10 if kind == "HTML" else 50
