"""The Answers tab: the owner's own answers, which come before everything else."""

from typing import Any

import gradio as gr

from backend.config.showcase import in_some_language, with_language
from backend.errors import BoothError
from ui.console.parts import PRIVATE, Console, act, button, outcome, reveal, stamped, table

LABEL = "Answers"


def build(console: Console, _: gr.Tab) -> None:
    booth, editor = console.booth, console.booth.editor
    with gr.Column(elem_classes="card"):
        heading = gr.Markdown(_heading(""))
        questions = gr.Textbox(label="Question", lines=2, info="Other ways to ask it go on lines of their own.")
        answer = gr.Textbox(label="The right answer", lines=3, max_length=2000)
        edited = gr.Textbox(elem_classes="unseen")  # the id of the answer that was clicked
        with gr.Row(elem_classes="buttons"):
            save, remove = button("Save the answer", "button primary"), button("Remove it", "button danger")
            new = button("New answer")
        result = outcome()
    with gr.Column(elem_classes="card"):
        listed = table("Question 45%", "Your answer 55%")
    console.correction = form = [questions, answer, edited]

    def words_of(wording: dict[str, str]) -> str:
        return in_some_language(wording, booth.showcase.first_language)

    async def read() -> Any:
        return [[[each.questions[0], words_of(each.answer)] for each in booth.showcase.faq]]

    async def select(event: gr.SelectData) -> Any:
        for name, entry in editor.answers().items():
            if entry.questions[0] == event.row_value[0]:
                return "\n".join(entry.questions), words_of(entry.answer), name
        return "", "", ""

    async def save_answer(asked: str, words: str, name: str) -> Any:
        lines = [line.strip() for line in (asked or "").splitlines() if line.strip()]
        before = entry.answer if (entry := editor.answers().get(name)) else None
        try:
            await editor.save_answer(lines, with_language(before, booth.showcase.first_language, words or ""), name)
        except BoothError as error:
            return stamped(error.message), asked, words, name
        others = " Its other languages are unchanged." if len(before or ()) > 1 else ""
        return stamped(f"Saved. Visitors now get this answer.{others}"), "", "", ""

    async def remove_answer(name: str) -> str:
        await editor.remove_answer(name)
        return "Removed. The Changes tab can bring it back."

    console.follow(read, [listed])
    reveal(listed.select(select, None, form, **PRIVATE), questions)
    edited.change(_heading, edited, heading, **PRIVATE)
    reveal(save.click(save_answer, form, [result, *form], **PRIVATE), result)
    removed = act(remove.click, remove_answer, [edited], result)
    removed.then(None, None, edited, js="() => ''", **PRIVATE)
    new.click(None, None, form, js="() => ['', '', '']", **PRIVATE)


def _heading(edited: str) -> str:
    return "## Change this answer" if edited else "## A new answer"
