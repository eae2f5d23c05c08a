"""The Day tab: what the log says of the visitors, their commonest questions, and the answers that went badly."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import gradio as gr

from backend.console.question_log import Asked
from backend.errors import BoothError
from backend.showcase.edits import question_key
from ui.console.parts import PRIVATE, Console, button, cut, outcome, reveal, table
from ui.console.topics import Topic, by_meaning
from ui.rendering import render

LABEL = "Day"

_DAYS, _MAX_QUESTIONS, _MAX_BARS = 14, 400, 24
_TROUBLES = {"declined": "declined", "marked_down": "marked not helpful", "close": "only just answered"}


def build(console: Console, tab: gr.Tab) -> None:
    booth = console.booth
    with gr.Column(elem_classes="card"):
        summary, chart = outcome(), gr.HTML(apply_default_css=False)
        with gr.Row(elem_classes="buttons"):
            refresh = button("Refresh")
            button("Export the whole log as CSV").click(None, js="() => download('log.csv', 'omnibooth-log.csv')")
    with gr.Column(elem_classes="card"):
        gr.Markdown("## To correct")
        troubles = table("Question 55%", "What happened 45%")
        gr.Markdown("## Asked most")
        commonest = table("Question 55%", "Times, and other wordings 45%")
        question = gr.Textbox(label="Question to correct (click its row)", interactive=False)
        with gr.Row(elem_classes="buttons"):
            console.correct_button(question, "button primary")

    async def read_the_day() -> Any:
        try:
            visits, asked = await booth.log.visits(_DAYS), await booth.log.questions(_MAX_QUESTIONS)
        except BoothError as error:
            return error.message, "", [], []
        topics = (
            await asyncio.to_thread(by_meaning, asked)
            if booth.loader.has_classifier
            else [Topic([each]) for each in asked]
        )
        visitors = len({row[1] for row in visits})
        turns, helpful = sum(row[2] for row in visits), sum(row[3] for row in visits)
        said = f"In the last {_DAYS} days. Visitors: {visitors:,}. Turns: {turns:,}. Marked helpful: {helpful:,}."
        said += "" if booth.showcase.keep_log else " The log is off. Switch it on in the Look tab."
        said += f" The tables have {_MAX_QUESTIONS} of the questions, and the CSV has all." * (
            len(asked) == _MAX_QUESTIONS
        )
        own = {question_key(question): entry.answer for entry in booth.showcase.faq for question in entry.questions}
        uncorrected = (Topic([asked for asked in each.wordings if not _is_corrected(asked, own)]) for each in topics)
        to_correct = [row for each in uncorrected if each.wordings and (row := _what_happened(each))]
        return said, render("visits", bars=_bars(visits)), to_correct, list(map(_commonest, topics))

    async def select(event: gr.SelectData) -> Any:
        return event.row_value[0]

    gr.on([tab.select, refresh.click], read_the_day, None, [summary, chart, troubles, commonest], **PRIVATE)
    for each in (troubles, commonest):
        reveal(each.select(select, None, question, **PRIVATE), question)


def _bars(visits: list[tuple[str, str, int, int]]) -> list[tuple[str, int, int]]:
    """The visitors and turns of each hour that had any, in this machine's time, or of each day if those are many."""
    bars: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for form in ("%a %d, %H:00", "%a %d %b"):
        bars.clear()
        for start, visitor, turns, _ in visits:
            bars[datetime.fromisoformat(start).replace(tzinfo=UTC).astimezone().strftime(form)].append((visitor, turns))
        if len(bars) <= _MAX_BARS:
            break
    return [(when, len({who for who, _ in rows}), sum(turns for _, turns in rows)) for when, rows in bars.items()]


def _is_corrected(asked: Asked, own: dict[str, dict[str, str]]) -> bool:
    """Whether the owner has an answer to it, other than the one that went badly."""
    answer = own.get(question_key(asked.question))
    return answer is not None and asked.last_answer not in answer.values()


def _what_happened(topic: Topic) -> list[str]:
    counts = ", ".join(f"{topic.total(key)} {words}" for key, words in _TROUBLES.items() if topic.total(key))
    worst = max(topic.wordings, key=lambda each: each.declined + each.marked_down + each.close)
    return [cut(worst.question), f"{counts}. It said: {cut(worst.last_answer)}"] if counts else []


def _commonest(topic: Topic) -> list[str]:
    first, *others = (each.question for each in topic.wordings)
    return [cut(first), cut(" · ".join([str(topic.total("times")), *others]))]
