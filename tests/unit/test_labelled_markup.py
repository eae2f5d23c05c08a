"""A label for screen readers does not make unseen text seen."""

import pytest

from backend.documents.blocks import texts_of
from backend.documents.read.account import Account
from backend.documents.read.web_page import web_page_blocks


def read(tmp_path, body):
    (page := tmp_path / "page.html").write_text(f"<body>{body}</body>", "utf-8")
    return " ".join(text for block in web_page_blocks(page, Account()) for text in texts_of(block))


@pytest.mark.parametrize("tag", ["del", "s", "strike", "textarea", "select", "iframe"])
def test_a_labelled_old_price_is_not_read(tmp_path, tag):
    said = read(tmp_path, f'<p>The Duo costs <{tag} aria-label="Old price">€990</{tag}> €790.</p>')
    assert "790" in said and "990" not in said


def test_a_drawn_tick_is_read_by_its_label(tmp_path):
    assert "Included" in read(tmp_path, '<table><tr><td>Timer<td><svg aria-label="Included"></svg></table>')
