"""The Try tab: puts a question, or a file of them, to the booth. Nothing is logged."""

import asyncio
from pathlib import Path
from typing import Any

import gradio as gr

from backend.booth import Booth
from backend.errors import BoothError, SetupError
from backend.events import TurnResult, drain
from backend.gate.requests import ChatRequest, Message
from backend.showcase.question_files import read_questions, scores
from ui.console.parts import PRIVATE, Console, button, cut, outcome, reveal, table

LABEL = "Try"

_MAX_QUESTIONS = 200
_BY = {"faq": "Your own answer", "booth": "The booth's own sentence", "model": "The model", "declined": "Declined"}


def build(console: Console, _: gr.Tab) -> None:
    booth = console.booth
    with gr.Column(elem_classes="card"):
        question = gr.Textbox(label="Ask as a visitor would", max_lines=1)
        with gr.Row(elem_classes="buttons"):
            ask = button("Ask", "button primary")
            console.correct_button(question)
        shown = [
            gr.Textbox(label=each, interactive=False, elem_classes="plain")
            for each in ("Answer", "From", "Came second")
        ]
    with gr.Column(elem_classes="card"):
        gr.Markdown("A question on each line, or a CSV with the columns `question` and `answer`.", elem_classes="hint")
        file = gr.File(label="Run a question file", height=190, elem_classes="drop-files")
        result, rows = outcome(), table("Question 40%", "Answer 60%")

    async def try_question(text: str) -> Any:
        try:
            turn = await _asked(booth, text or "")
        except BoothError as error:
            return error.message, "", ""
        second = turn.verdict.runner_up
        return turn.text, _source(turn), f"{second.text} ({second.label})" if second else ""

    async def run_file(path: str) -> Any:
        try:
            questions = await asyncio.to_thread(read_questions, Path(path))
            if len(questions) > _MAX_QUESTIONS:
                raise SetupError(f"The console runs {_MAX_QUESTIONS} questions at a time. Split the file.")
            turns = [await _asked(booth, each.text) for each in questions]
        except (BoothError, SetupError) as error:
            return str(error).replace(path, Path(path).name), [], None
        finally:
            await asyncio.to_thread(Path(path).unlink, missing_ok=True)
        marks = [
            not q.expected or q.is_met_by(t.text, t.verdict.declined) for q, t in zip(questions, turns, strict=True)
        ]
        found = zip(questions, turns, marks, strict=True)
        lines = [
            [q.text, f"{'' if is_met else f'MISS, expected {q.expected}: '}{cut(t.text)} ({_source(t)})"]
            for q, t, is_met in found
        ]
        return " ".join([f"Questions: {len(questions)}.", *scores(questions, marks)]), lines, None

    async def select(event: gr.SelectData) -> Any:
        return event.row_value[0]

    reveal(gr.on([ask.click, question.submit], try_question, question, shown, **PRIVATE), shown[1])
    asking = file.upload(lambda: "Asking…", None, result, **PRIVATE)
    reveal(asking.then(run_file, file, [result, rows, file], **PRIVATE), result)
    reveal(rows.select(select, None, question, **PRIVATE), question)


async def _asked(booth: Booth, question: str) -> TurnResult:
    request = ChatRequest((Message("user", question),), as_showcase=True, is_a_trial=True)
    return TurnResult(await drain(booth.turns.chat(request, "console")))


def _source(turn: TurnResult) -> str:
    verdict = turn.verdict
    cited = "; ".join(dict.fromkeys(source.label for source in verdict.sources))
    return ", ".join(filter(None, [_BY.get(verdict.answered_by), cited, "only just" * verdict.is_close]))
