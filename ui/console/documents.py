"""The Documents tab: adds and removes files, shows what was read from each, and corrects it."""

from typing import Any

import gradio as gr

from backend.documents.kinds import NAMES
from backend.documents.passages import Passage
from backend.errors import BoothError, NotFound, SetupError
from backend.showcase.editor import Document, Editor
from ui.console.parts import PRIVATE, Console, act, button, confirmed, outcome, reveal, table, take_upload

LABEL = "Documents"


def build(console: Console, _: gr.Tab) -> None:
    booth, editor = console.booth, console.booth.editor
    with gr.Column(elem_classes="card"):
        gr.Markdown(
            f"The booth answers only from these. Drop in {NAMES}. A file of the same name replaces the old one.",
            elem_classes="hint",
        )
        files = gr.File(label="Add documents", file_count="multiple", height=190, elem_classes="drop-files")
        progress, result = outcome(), outcome()
        listed = table("Document 45%", "What was read 55%")
    with gr.Column(elem_classes="card"):
        name = gr.Textbox(label="Document (click its row)", interactive=False)
        with gr.Row(elem_classes="buttons"):
            remove = button("Remove this document", "button danger")
        yes = confirmed(remove, "Remove it? The booth then stops answering from it.", "Remove", [listed.select])
        removed = outcome()
        passages = table("No. 10%", "Where 30%", "As it is said 60%", show_search="search")
    _corrections(console, name, passages)

    async def read() -> Any:
        status = booth.loader.reloading or booth.loader.indexing
        how_far = f"{status.detail}{f': {status.progress:.0%}' if status.progress else '…'}" if status else ""
        return how_far, [[each.name, _summary(each)] for each in editor.documents()]

    async def add_documents(paths: list[str] | None) -> str:
        said = []
        for path in paths or ():
            try:
                document = await editor.put_document(*await take_upload(path))
                said.append(f"{document.name} is in force.")
            except (BoothError, SetupError) as error:
                said.append(str(error))
        return "\n".join(said)

    async def remove_document(chosen: str) -> str:
        if not chosen:
            return "Click a document's row first."
        await editor.remove_document(chosen)
        return f"{chosen} is removed. The Changes tab can bring it back."

    def rows_of(chosen: str) -> Any:
        rows = _rows(editor, chosen)
        return chosen if rows else "", rows

    async def select(event: gr.SelectData) -> Any:
        return rows_of(str(event.row_value[0]))

    async def show_again(chosen: str) -> Any:
        return rows_of(chosen)

    async def show_the_newest(chosen: str) -> Any:
        return rows_of(chosen or next((each.name for each in reversed(editor.documents())), ""))

    console.follow(read, [progress, listed])
    reveal(listed.select(select, None, [name, passages], **PRIVATE), remove)
    added = act(files.upload, add_documents, [files], result)
    added.then(lambda: None, None, files, **PRIVATE)
    added.then(show_the_newest, name, [name, passages], **PRIVATE)
    act(yes, remove_document, [name], removed).then(show_again, name, [name, passages], **PRIVATE)


def _corrections(console: Console, name: gr.Textbox, passages: gr.Dataframe) -> None:
    editor, chosen = console.booth.editor, gr.State(None)
    with gr.Column(elem_classes="card"):
        words = gr.Textbox(label="Passage (click its row)", lines=2, interactive=True)
        with gr.Row(elem_classes="buttons"):
            save, leave_out = button("Save this wording", "button primary"), button("Leave it out")
            put_back = button("Put it back as it was read")
        result = outcome()

    async def select(document: str, event: gr.SelectData) -> Any:
        at = int(event.row_value[0])
        for passage, correction in editor.passages(document)[at - 1 : at]:
            return passage, (correction and correction.now) or passage.own
        return None, ""

    async def change(passage: Passage | None, now: str | None) -> None:
        if not passage:
            raise NotFound("Click a passage's row first.")
        await editor.correct_passage(passage, now)

    async def reword(passage: Passage | None, now: str) -> str:
        if passage and not now.strip():
            return 'Write the passage as it should be said, or press "Leave it out".'
        await change(passage, now)
        return "Saved. Visitors now get this wording."

    async def drop(passage: Passage | None) -> str:
        await change(passage, "")
        return "It is left out."

    async def restore(passage: Passage | None) -> str:
        await change(passage, None)
        return "It is as it was read."

    async def show_again(document: str) -> Any:
        return _rows(editor, document)

    reveal(passages.select(select, name, [chosen, words], **PRIVATE), words)
    name.change(lambda: (None, ""), None, [chosen, words], **PRIVATE)
    for pressed, action, inputs in ((save, reword, [words]), (leave_out, drop, []), (put_back, restore, [])):
        act(pressed.click, action, [chosen, *inputs], result).then(show_again, name, passages, **PRIVATE)


def _rows(editor: Editor, document: str) -> list[list[object]]:
    rows: list[list[object]] = []
    warned = ""
    for number, (passage, correction) in enumerate(editor.passages(document), 1):
        warning = f" ⚠ {passage.warning}" if passage.warning not in ("", warned) else ""
        doubt = " ⚠ Its table's header is unclear, so it is shown and not said." if passage.is_in_doubt else ""
        said, warned = passage.text, passage.warning
        if correction:
            said = f"Corrected: {correction.now}" if correction.now else f"Left out: {passage.text}"
        rows.append([number, _place(passage) + warning + doubt, said])
    return rows


def _summary(document: Document) -> str:
    size = f"{max(1, round(document.size / 1000)):,} kB"
    return " ".join([f"{len(document.passages):,} passages, {size}.", *(f"⚠ {each}" for each in document.warnings)])


def _place(passage: Passage) -> str:
    parts = [f"Page {passage.page}" if passage.page else "", passage.section, "table" if passage.is_a_row else ""]
    return ", ".join(filter(None, parts))
