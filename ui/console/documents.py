"""The Documents tab: adds and removes files, and shows what was read from each."""

from typing import Any

import gradio as gr

from backend.documents.kinds import NAMES
from backend.documents.passages import Passage
from backend.errors import BoothError, SetupError
from backend.showcase.editor import Document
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
        passages = table("Where 30%", "As it was read 70%", show_search="search")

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
        found = [each for document in editor.documents() if document.name == chosen for each in document.passages]
        return chosen if found else "", [[_place(each), each.text] for each in found]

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


def _summary(document: Document) -> str:
    size = f"{max(1, round(document.size / 1000)):,} kB"
    return " ".join([f"{len(document.passages):,} passages, {size}.", *(f"⚠ {each}" for each in document.warnings)])


def _place(passage: Passage) -> str:
    parts = [f"Page {passage.page}" if passage.page else "", passage.section, "table" if passage.is_a_row else ""]
    return ", ".join(filter(None, parts))
