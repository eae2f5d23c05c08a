"""Every sentence that the page can be sent has its translations."""

import ast
import re

import pytest

from assets import ASSETS
from backend.text.phrasebook import phrasebooks
from harness.servers import ROOT

HEADER, *ROWS = (line.split("\t") for line in (ASSETS / "page" / "words.tsv").read_text().splitlines())
KNOWN = [re.compile(".*".join(map(re.escape, row[0].split("{}")))) for row in ROWS if row[0] != "{} to {}"]
SHOWN = {"BadInput", "Forbidden", "Full", "NotFound", "Note", "Progress", "TooLarge", "EngineDown", "Paused"}
# What only a program can cause is left in English, and so are the files that only programs reach.
FOR_THE_PAGE = (
    *("ui/*.py", "ui/live/*.py", "ui/tabs/*.py", "ui/voices/*.py"),
    *(f"backend/media/{each}.py" for each in ("audio", "clip", "pictures")),
    *(f"backend/sessions/{each}.py" for each in ("comparisons", "media", "presence", "transcripts")),
    *(f"backend/voices/{each}.py" for each in ("consent", "reference", "store")),
    *("backend/scheduling/scheduler.py", "backend/turns/read_pictures.py", "backend/engines/engine.py"),
)
FOR_PROGRAMS = {"endpoints.py", "files.py", "file_routes.py", "listening.py"}


def sentences_of(text):
    return re.split(r"(?:(?<=[.?!])|(?<=^\{\})) (?=[A-Z{])", text)


def test_each_row_has_every_language_and_no_blank_that_the_english_lacks():
    assert {*HEADER} == {*phrasebooks()} and len({row[0] for row in ROWS}) == len(ROWS)
    for english, *others in ROWS:
        assert len(others) == len(HEADER) - 1 and all(others), english
        assert all(int(at) <= english.count("{}") for each in others for at in re.findall(r"\{(\d)\}", each)), english


def python_texts(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in SHOWN and node.args:
            parts = getattr(node.args[0], "values", node.args[:1])
            yield "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in parts)


def script_texts(file):
    for text in re.findall(r'["`]([A-Z][a-z ][^"`\n]* [^"`\n]*\.)["`]', file.read_text()):
        yield re.sub(r"\$\{[^}]*\}", "{}", text)


@pytest.mark.parametrize("pattern", [*FOR_THE_PAGE, "assets/page/*.js"])
def test_no_error_or_note_lacks_its_row(pattern):
    files = [each for each in ROOT.glob(pattern) if each.name not in FOR_PROGRAMS]
    texts = (text for file in files for text in (python_texts if file.suffix == ".py" else script_texts)(file))
    sentences = {each for text in texts for each in sentences_of(text) if each != "{}"}
    assert files and not [each for each in sentences if not any(known.fullmatch(each) for known in KNOWN)]
