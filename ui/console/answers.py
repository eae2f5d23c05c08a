"""The Answers tab: the owner's own answers, which come before everything else."""

from typing import Any

import gradio as gr

from ui.console.parts import PRIVATE, Console, act, button, outcome, table

LABEL = "Answers"


def build(console: Console, _: gr.Tab) -> None:
    booth = console.booth
    with gr.Column(elem_classes="card"):
        questions = gr.Textbox(label="Question", lines=2, info="Other ways to ask it go on lines of their own.")
        answer = gr.Textbox(label="The right answer", lines=3, max_length=2000)
        with gr.Row(elem_classes="buttons"):
            save, remove = button("Save the answer", "button primary"), button("Remove it", "button danger")
        result = outcome()
    with gr.Column(elem_classes="card"):
        listed = table("Question 45%", "Your answer 55%")
    console.correction = [questions, answer]

    async def read() -> Any:
        return [[[each["questions"][0], each["answer"]["*"]] for each in booth.loader.edits.faq]]

    async def select(event: gr.SelectData) -> Any:
        entry = next((each for each in booth.loader.edits.faq if each["questions"][0] == event.row_value[0]), None)
        return ("\n".join(entry["questions"]), entry["answer"]["*"]) if entry else ("", "")

    async def save_answer(asked: str, words: str) -> str:
        await booth.editor.add_answer(_lines(asked), words or "")
        return "Saved. The booth now answers so."

    async def remove_answer(asked: str) -> str:
        await booth.editor.remove_answer("".join(_lines(asked)[:1]))
        return "Removed."

    console.follow(read, [listed])
    listed.select(select, None, [questions, answer], **PRIVATE)
    act(save.click, save_answer, [questions, answer], result)
    act(remove.click, remove_answer, [questions], result)


def _lines(text: str | None) -> list[str]:
    return [line.strip() for line in (text or "").splitlines() if line.strip()]
