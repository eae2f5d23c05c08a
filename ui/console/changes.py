"""The Changes tab: what the console has put on top of the showcase file, and the ways back."""

import asyncio
import time
from typing import Any

import gradio as gr

from backend.config.showcase import Faq, Showcase
from backend.errors import NotFound
from backend.showcase.edits import BIN_DAYS, Change, Removal, answer_id
from ui.console.parts import PRIVATE, Console, act, button, confirmed, cut, outcome, reveal, table

LABEL = "Changes"


def build(console: Console, tab: gr.Tab) -> None:
    _strays(console, tab)
    _changes(console)
    _bin(console)


def _strays(console: Console, tab: gr.Tab) -> None:
    with gr.Column(elem_classes="card", visible=bool(console.strays)) as card:
        gr.Markdown("## Stored elsewhere\nIf these are this showcase's, take them over. They then move here.")
        chosen = gr.Radio(_choices(console), label="Edits and log rows", show_label=False, elem_classes="strays")
        with gr.Row(elem_classes="buttons"):
            take = button("Take them over", "button primary")
    result = outcome()

    async def look() -> Any:
        await asyncio.to_thread(console.look_for_strays)
        choices = _choices(console)
        return gr.update(visible=bool(choices)), gr.update(choices=choices, value=choices[0][1] if choices else None)

    async def take_over(name: str | None) -> str:
        async with taking:  # a second press must find them gone
            await asyncio.to_thread(console.look_for_strays)
            if not (found := [each for each in console.strays if each.name == name]):
                raise NotFound("They are no longer there.")
            await console.booth.take_over(found[0])
        return "They are now this showcase's."

    taking = asyncio.Lock()
    gr.on([console.blocks.load, tab.select], look, None, [card, chosen], **PRIVATE)
    act(take.click, take_over, [chosen], result).then(look, None, [card, chosen], **PRIVATE)


def _choices(console: Console) -> list[tuple[str, str]]:
    return [(each.description, each.name) for each in console.strays]


def _changes(console: Console) -> None:
    loader, editor = console.booth.loader, console.booth.editor
    with gr.Column(elem_classes="card"):
        gr.Markdown("## Your changes\nThese come on top of the showcase file, or of the booth as it comes.")
        listed = table("What 45%", "Changed to 55%")
        chosen = gr.Textbox(label="Change (click its row)", interactive=False)
        with gr.Row(elem_classes="buttons"):
            revert, afresh = button("Put it back to the file's"), button("Start afresh", "button danger")
        yes = confirmed(afresh, f"Take out every change? You can bring them back for {BIN_DAYS} days.", "Take them out")
        result = outcome()

    def by_label() -> dict[str, Change]:
        return {_label(each, loader.file): each for each in reversed(loader.edits.changes)}

    async def read() -> Any:
        return [[[label, cut(_value(each))] for label, each in by_label().items()]]

    async def revert_change(label: str) -> str:
        if not (change := by_label().get(label)):
            raise NotFound("Click a change's row first.")
        await editor.revert(change.slot, label)
        return f"{label} is as the file has it."

    async def start_afresh() -> str:
        await editor.start_afresh()
        return "The booth is as the file has it. Its log is kept."

    console.follow(read, [listed])
    reveal(listed.select(_first_cell, None, chosen, **PRIVATE), revert)
    act(revert.click, revert_change, [chosen], result).then(None, None, chosen, js="() => ''", **PRIVATE)
    act(yes, start_afresh, [], result)


def _bin(console: Console) -> None:
    loader, editor = console.booth.loader, console.booth.editor
    with gr.Column(elem_classes="card"):
        gr.Markdown(f"## Removed\nWhat you removed or replaced can be brought back for {BIN_DAYS} days.")
        listed = table("What 45%", "As it was 55%")
        chosen = gr.Textbox(label="Removed (click its row)", interactive=False)
        with gr.Row(elem_classes="buttons"):
            restore, delete = button("Bring it back"), button("Delete it for good", "button danger")
        yes = confirmed(delete, "Delete this for good? That cannot be undone.", "Delete", [listed.select])
        result = outcome()

    def by_label() -> dict[str, Removal]:
        return {f"{each.what} ({_when(each)}#{each.id})": each for each in loader.edits.bin}

    def id_of(label: str) -> str:
        return removal.id if (removal := by_label().get(label)) else ""

    async def read() -> Any:
        return [
            [[label, cut("; ".join(map(_value, each.changes)) or "The file's")] for label, each in by_label().items()]
        ]

    async def bring_back(label: str) -> str:
        await editor.restore(id_of(label))
        return "It is back."

    async def delete_for_good(label: str) -> str:
        await editor.delete_for_good(id_of(label))
        return "Deleted."

    console.follow(read, [listed])
    reveal(listed.select(_first_cell, None, chosen, **PRIVATE), restore)
    for done in (act(restore.click, bring_back, [chosen], result), act(yes, delete_for_good, [chosen], result)):
        done.then(None, None, chosen, js="() => ''", **PRIVATE)


async def _first_cell(event: gr.SelectData) -> Any:
    return event.row_value[0]


def _label(change: Change, file: Showcase) -> str:
    if change.kind != "answer":
        return f"{change.kind.capitalize()} {change.name}"
    if change.value:
        return f'Answer to "{Faq.model_validate(change.value).questions[0]}"'
    question = next((each.questions[0] for each in file.faq if answer_id(each) == change.name), change.name)
    return f'The file\'s answer to "{question}"'


def _value(change: Change) -> str:
    if change.upload:
        return f"The upload {change.upload.rpartition('/')[2]}"
    if change.value is None:
        return "Removed"
    if change.slot == ("setting", "corrections"):
        return "; ".join(each["now"] or f"Left out: {each['was']}" for each in change.value) or "None"
    return _as_words(change.value["answer"] if change.kind == "answer" else change.value) or "Empty"


def _as_words(value: object) -> str:
    if isinstance(value, bool):
        return "On" if value else "Off"
    if isinstance(value, dict | list):
        return ", ".join(filter(None, map(_as_words, value.values() if isinstance(value, dict) else value)))
    return str(value)


def _when(removal: Removal) -> str:
    return time.strftime("%d %b %R, ", time.localtime(removal.time)) if removal.time else ""
