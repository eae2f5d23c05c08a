"""The operator's console: a Gradio app of stock parts, which backend/api/access.py keeps behind --operator-key."""

import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import wraps
from typing import Any

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import RedirectResponse, Response

from backend.api.console_login import CONSOLE, SCRIPT
from backend.booth import Booth
from backend.errors import BoothError, SetupError
from backend.gate.text import well_formed

_NOTICE = "We will be back in a few minutes."
_MOST_ROWS, _LONGEST_CELL = 100, 400


def mount_console(app: FastAPI, booth: Booth) -> None:
    @app.get(CONSOLE)
    async def with_a_slash() -> Response:
        return RedirectResponse(f"{CONSOLE[1:]}/")

    # Not through gr.File, whose cache the visitors' page shares.
    @app.get(f"{CONSOLE}/log.csv")
    async def export() -> Response:
        headers = {"Content-Disposition": 'attachment; filename="omnibooth-log.csv"'}
        return Response(await booth.log.as_csv(), media_type="text/csv", headers=headers)

    fonts = [gr.themes.Font(name) for name in ("system-ui", "sans-serif")]  # so that no other host is asked
    gr.mount_gradio_app(
        app,
        _blocks(booth),
        path=CONSOLE,
        head=SCRIPT,
        theme=gr.themes.Default(primary_hue="indigo", font=fonts, font_mono=fonts),
        footer_links=[],
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
    )


def _blocks(booth: Booth) -> gr.Blocks:
    blocks = gr.Blocks(title="Omnibooth console", analytics_enabled=False)
    with blocks:
        with gr.Row():
            gr.Markdown("# Console")
            gr.Button("Sign out", scale=0).click(None, js="() => signOut()")
        with gr.Row():
            state = gr.Textbox(label="The booth", interactive=False, max_lines=8)
            result = gr.Textbox(label="Last action", interactive=False, max_lines=8)
        with gr.Row(equal_height=True):
            notice = gr.Textbox(_NOTICE, label="Notice for visitors", max_length=300, scale=3, interactive=True)
            pause, resume, reload = gr.Button("Pause"), gr.Button("Resume"), gr.Button("Reload showcase")
        with gr.Tab("Live turns"):
            with gr.Row(equal_height=True):
                number = gr.Number(None, label="Turn (click its row)", precision=0, interactive=True)
                stop, stop_all = gr.Button("Stop this reply", variant="stop"), gr.Button("Stop all replies")
            turns = _table("Turn 7%", "Time 10%", "Heard 22%", "Answered 35%", "Cited 15%", "State 11%")
        with gr.Tab("Unanswered questions"):
            gr.Markdown("These come from the log, which is written while the showcase has `keep_log = true`.")
            unanswered = _table("Question 60%", "Times 15%", "Last asked 25%")
            gr.Button("Export the whole log as CSV").click(None, js="() => exportLog()")
        with gr.Tab("Erase"):
            is_sure = gr.Checkbox(label="Erase every visitor's conversations and voices, and the log, for good")
            erase = gr.Button("Erase all visitors", variant="stop")

        async def read(shown: list[int]) -> Any:
            """Returns only the tables that have changed, because one that is sent again loses its selection."""
            values = [_state(booth), _turn_rows(booth), await _unanswered_rows(booth)]
            marks = [hash(repr(value)) for value in values]
            return marks, *(gr.skip() if a == b else value for value, a, b in zip(values, marks, shown, strict=True))

        async def select(event: gr.SelectData) -> Any:
            return event.row_value[0] or None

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
            if not turn:
                return "Click the turn's row first."
            if not (record := next((each for each in booth.monitor.latest() if each.number == turn), None)):
                return f"Turn {turn} is not among the latest. Choose one from the table."
            await booth.visitors.stop_replies(record.visitor)
            return f"Turn {turn} is stopped."

        async def stop_every() -> str:
            await booth.visitors.stop_replies(None)
            return "All replies are stopped."

        async def erase_all(sure: bool) -> str:
            if not sure:
                return "Tick the box first. This cannot be undone."
            await booth.visitors.erase(None)
            return "All visitors are erased."

        shown = gr.State([0, 0, 0])
        private: dict[str, Any] = {"api_visibility": "private", "queue": False}
        quiet: dict[str, Any] = {"show_progress": "hidden", **private}
        gr.on([blocks.load, gr.Timer(1).tick], read, [shown], [shown, state, turns, unanswered], **quiet)
        turns.select(select, None, number, **quiet)
        actions: dict[gr.Button, tuple[Callable[..., Awaitable[str]], list[Any]]] = {
            pause: (pause_booth, [notice]),
            resume: (resume_booth, []),
            reload: (reload_showcase, []),
            stop: (stop_one, [number]),
            stop_all: (stop_every, []),
            erase: (erase_all, [is_sure]),
        }
        for button, (action, inputs) in actions.items():
            done = button.click(_timed(action), inputs, result, show_progress="minimal", **private)
            done.then(None, None, is_sure, js="() => false", **quiet)
    return blocks


def _table(*columns: str) -> gr.Dataframe:
    """Each column is its heading and its width. Cells are of the type "str", so that visitors' words stay text."""
    headers, _, widths = zip(*(column.rpartition(" ") for column in columns), strict=True)
    options: dict[str, Any] = {"interactive": False, "wrap": True, "buttons": [], "datatype": "str"}
    return gr.Dataframe(headers=list(headers), column_widths=list(widths), **options)


def _timed(action: Callable[..., Awaitable[str]]) -> Callable[..., Awaitable[str]]:
    @wraps(action)
    async def timed(*inputs: object) -> str:
        try:
            said = await action(*inputs)
        except BoothError as error:
            said = error.message
        return f"{time.strftime('%X')} {said}"

    return timed


def _state(booth: Booth) -> str:
    running, waiting = booth.scheduler.occupancy()
    first = (
        f"Paused: {booth.turns.pause_notice}"
        if booth.turns.pause_notice
        else f"Open, with {running} turns running and {waiting} queued."
    )
    engines = (engine for engine in booth.engines() if engine.status.state != "ready")
    troubles = [f"{engine.name}: {engine.status.state}. {engine.status.for_the_owner}" for engine in engines]
    return "\n".join([first, *filter(None, [booth.log.warning]), *troubles, *booth.warnings()])


def _turn_rows(booth: Booth) -> list[list[object]]:
    return [
        [t.number, time.strftime("%X", time.localtime(t.began)), _cut(t.question), _cut(t.answer), t.cited, t.outcome]
        for t in booth.monitor.latest()[:_MOST_ROWS]
    ]


async def _unanswered_rows(booth: Booth) -> list[list[object]]:
    rows = await booth.log.unanswered(_MOST_ROWS)
    return [[_cut(text), n, f"{datetime.fromisoformat(last).astimezone():%F %R}"] for text, n, last in rows]


def _cut(text: str) -> str:
    text = well_formed(text)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
