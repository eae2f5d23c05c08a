"""The Live tab: the booth's state, its latest turns, and the buttons for an emergency."""

import time
from typing import Any

import gradio as gr

from backend.booth import Booth
from backend.console.monitor import TurnRecord
from backend.errors import SetupError
from backend.strays import Stray
from ui.console.parts import PRIVATE, Console, act, button, cut, outcome, reveal, table

LABEL = "Live"

_NOTICE = "We will be back in a few minutes."
_MOST_ROWS = 100


def build(console: Console, _: gr.Tab) -> None:
    booth = console.booth

    def record_of(turn: int | None) -> TurnRecord | None:
        return next((each for each in booth.monitor.latest() if each.number == turn), None)

    def question_of(turn: int | None) -> str:
        return record.question_in_full if (record := record_of(turn)) else ""

    with gr.Column(elem_classes="card"):
        state = gr.Textbox(label="The booth", interactive=False, max_lines=14, elem_classes="plain")
        notice = gr.Textbox(_NOTICE, label="Notice for visitors", max_length=300, interactive=True)
        with gr.Row(elem_classes="buttons"):
            pause, resume = button("Pause", "button primary"), button("Resume")
            stop_all, reload = button("Stop all replies"), button("Reload showcase")
        result = outcome()
    with gr.Column(elem_classes="card"):
        turns = table("Turn 20%", "Question and answer 80%")
        number = gr.Number(None, label="Turn (click its row)", precision=0, interactive=True)
        with gr.Row(elem_classes="buttons"):
            console.correct_button(number, "button primary", question_of)
            stop = button("Stop this reply", "button danger")
        stopped = outcome()
    with gr.Column(elem_classes="card"):
        is_sure = gr.Checkbox(label="Erase every visitor's conversations and voices, and this showcase's log, for good")
        with gr.Row(elem_classes="buttons"):
            erase = button("Erase all visitors", "button danger")
        erased = outcome()

    async def read() -> Any:
        return _state(booth, console.strays), [_row(each) for each in booth.monitor.latest()[:_MOST_ROWS]]

    async def select(event: gr.SelectData) -> Any:
        return int(str(event.row_value[0]).partition(" ")[0] or 0) or None

    async def pause_booth(words: str) -> str:
        booth.turns.pause_notice = (words or "").strip() or _NOTICE
        await booth.visitors.stop_replies(None)
        return "Paused."

    async def resume_booth() -> str:
        booth.turns.pause_notice = None
        return "Resumed."

    async def reload_showcase() -> str:
        try:
            await booth.reload_showcase()
        except SetupError as error:
            return f"Not reloaded, and the old showcase stays in force. {error}"
        return "Reloaded."

    async def stop_one(turn: int | None) -> str:
        if not (record := record_of(turn)):
            return "Click a turn's row first."
        return f"Turn {turn} is stopped." if await booth.visitors.stop_turn(record) else f"Turn {turn} is over already."

    async def stop_every() -> str:
        await booth.visitors.stop_replies(None)
        return "All replies are stopped."

    async def erase_all(sure: bool) -> str:
        if not sure:
            return "Tick the box first. This cannot be undone."
        await booth.visitors.erase(None)
        return "All visitors are erased."

    console.follow(read, [state, turns])
    reveal(turns.select(select, None, number, **PRIVATE), number)
    act(pause.click, pause_booth, [notice], result)
    act(resume.click, resume_booth, [], result)
    act(reload.click, reload_showcase, [], result)
    act(stop.click, stop_one, [number], stopped)
    act(stop_all.click, stop_every, [], result)
    act(erase.click, erase_all, [is_sure], erased).then(None, None, is_sure, js="() => false", **PRIVATE)


def _state(booth: Booth, strays: list[Stray]) -> str:
    running, waiting = booth.scheduler.occupancy()
    notice = booth.turns.pause_notice
    first = f"Paused: {notice}" if notice else f"Open, with {running} turns running and {waiting} queued."
    start = "It has no documents yet. Add yours on the Documents tab."
    if booth.showcase.documents:
        start = booth.reader.way(booth.loader.loaded).why
    engines = (engine for engine in booth.engines() if engine.status.state != "ready")
    troubles = [f"{engine.name}: {engine.status.state}. {engine.status.for_the_owner}" for engine in engines]
    elsewhere = [
        f"{each.description} If they are this showcase's, take them over on the Changes tab." for each in strays
    ]
    return "\n".join([first, *filter(None, [start, booth.log.warning]), *elsewhere, *troubles, *booth.warnings()])


def _row(record: TurnRecord) -> list[str]:
    mark = {True: "marked helpful", False: "marked not helpful", None: ""}[record.helpful]
    facts = ", ".join(filter(None, [record.outcome, mark, record.cited]))
    when = time.strftime("%R", time.localtime(record.began))
    return [f"{record.number} at {when}", f"{cut(record.question)} → {cut(record.answer)} ({facts})"]
