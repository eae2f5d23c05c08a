"""Markup that is never closed must not take the rest of a Markdown file in silence."""

import pytest

from backend.documents.read.account import Account
from backend.documents.read.markdown import markdown_blocks


def read(middle):
    blocks = markdown_blocks(f"# Setup\n\n{middle}\n\n# Prices\n\nThe Duo costs 40 euros.", account := Account())
    return str(blocks), " ".join(account.warnings)


@pytest.mark.parametrize("tag", ["script", "style", "SCRIPT"])
def test_code_that_is_never_closed_ends_at_the_next_empty_line(tag):
    said, warned = read(f"<{tag}>\nvar secret = 1;")
    assert "40 euros" in said and "secret" not in said and "never closed" in warned


@pytest.mark.parametrize("middle", ["<!-- old", "<div hidden>", "Paste <script> here", '<div style="display: none">'])
def test_whatever_else_hides_the_rest_is_reported(middle):
    said, warned = read(middle)
    assert "40 euros" not in said and "never closed" in warned


@pytest.mark.parametrize(
    "middle",
    ["<script>\n\nvar secret;\n</script>", "Paste `<script>` here", "<!-- old -->", "A <span hidden>secret</span>"],
)
def test_markup_that_is_closed_needs_no_warning(middle):
    said, warned = read(middle)
    assert "40 euros" in said and "secret" not in said and not warned


def test_a_later_script_does_not_close_an_earlier_one():
    text = "<script>\nvar secret;\n\nThe Solo costs 30 euros.\n\n<script>\nvar secret;\n</script>"
    said, warned = read(text)
    assert "30 euros" in said and "40 euros" in said and "secret" not in said and "never closed" in warned


@pytest.mark.parametrize("fence", ["```", "~~~~"])
def test_a_tag_in_a_block_of_code_is_only_text(fence):
    said, warned = read(f"{fence}html\n<script src=widget.js>\n{fence}")
    assert "widget.js" in said and "40 euros" in said and not warned
