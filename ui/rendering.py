"""The page's HTML, from the templates in assets/templates. Text from visitors, models and owners stays text."""

import re
from collections.abc import Sequence

import jinja2
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph

from assets import ASSETS
from backend.config.profile import ROLE_LABELS
from backend.gate.credits import licence_credits
from backend.sessions.items import Marked, Reply

# A model's words get no markup of their own, and cannot make the browser fetch or follow anything.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_MARKDOWN.disable(["link", "image", "autolink", "reference"])
_STAGES = {"admitted": "in line", "heard": "listening", "first_word": "thinking", "first_sound": "voicing"}

_A_NUMBER = re.compile(r"\d+[.)]\s*$|\d{3,}[.)]\s")


def _number_as_text(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Escapes an answer such as "1991.", which Markdown would take for the start of a list."""
    text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]
    return bool(_A_NUMBER.match(text)) and paragraph(state, line, end, silent)


_MARKDOWN.block.ruler.before("list", "number", _number_as_text)


def stages(seconds: dict[str, float]) -> list[tuple[str, float]]:
    """Where the wait for a reply went."""
    found, before = [], 0.0
    for name, label in _STAGES.items():
        was_alongside = name == "heard" and seconds.get(name, 0) > seconds.get("first_word", 0)
        if name in seconds and not was_alongside and (name == "admitted" or "first_word" in seconds):
            found.append((label, seconds[name] - before))
            before = max(before, seconds[name])
    return [(label, spent) for label, spent in found if spent >= 0.05]


def speeds(reply: Reply) -> list[str]:
    """How fast one model worked, without its wait in the line."""
    times = reply.timings
    spent = max(0.01, times.get("heard" if reply.listened else "done", 0) - times.get("admitted", 0))
    if reply.listened:
        return [f"Done in {spent:.1f} s", f"{reply.listened.seconds / spent:.0f}x real time"]
    if reply.spoken:
        return [f"{reply.seconds_made / spent:.1f}x real time"]
    return [f"{len(reply.text.split()) / spent:.1f} words a second"]


def close_up(marked: Marked) -> tuple[float, float, float, float]:
    """The left, top, width and height of the part of a picture to show around its marks, as fractions of it."""

    def around(edges: Sequence[float], least: float) -> tuple[float, float]:
        size = min(1, max(least, max(edges) - min(edges) + least / 2))
        return min(max(0, (max(edges) + min(edges) - size) / 2), 1 - size), size

    xs, ys = zip(*(corner for box in marked.boxes for corner in box), strict=True)
    left, width = around(xs, 0.4)
    top, height = around(ys, 0.22 * width * marked.width / marked.height)
    return left, top, width, height


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ASSETS / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "stages": stages,
    "speeds": speeds,
    "close_up": close_up,
    "role_labels": ROLE_LABELS,
    "licence_credits": licence_credits,
}
_TEMPLATES.filters |= {
    "markdown": _MARKDOWN.render,
}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values).strip()


def as_literal(markup: str) -> str:
    """For gr.HTML, which evaluates its template as JavaScript and as Handlebars."""
    return "".join(f"&#{ord(character)};" if character in "$`{\\@" else character for character in markup)
