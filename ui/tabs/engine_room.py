"""The Engine room tab. It shows numbers only: nothing that a visitor said ever gets here."""

import time
from collections import defaultdict, deque
from typing import Any

import gradio as gr

from backend.gate.capabilities import Task
from ui.crowd import VISITORS, Crowd
from ui.layout import Page, button
from ui.rendering import render
from ui.visitor import on

LABEL = "Engine room"

_TASKS = {Task.PRESET: "A preset", Task.CLONE: "A stored voice, or a recording", Task.DESIGN: "A description"}
_WINDOW_SECONDS, _SLOTS = 30, 120


def build(page: Page) -> None:
    booth, crowd = page.booth, Crowd(page.booth)
    # Other servers than our worker tell only what they are running now, so their past is kept here.
    sampled: defaultdict[str, deque[dict[str, Any]]] = defaultdict(lambda: deque(maxlen=10 * _WINDOW_SECONDS))
    with gr.Row(elem_classes="room-top"):
        counts = gr.HTML(apply_default_css=False)
        verdict = gr.HTML(html_template='<p role="status" class="hint">${value ?? ""}</p>', apply_default_css=False)
        simulate = (
            None if booth.settings.public else button(f"Simulate a crowd of {VISITORS}", "wave", "button primary")
        )
    lanes = gr.HTML(apply_default_css=False, elem_classes=["card", "lanes"])
    label = "Each kind of voice needs its own kind of checkpoint. A request that fits none is refused."
    tasks = gr.Dataframe(
        headers=["Voice", "Task", "Goes to"],
        label=label,
        interactive=False,
        wrap=True,
        buttons=[],
        elem_classes="tasks",
    )

    async def read() -> tuple[str, str]:
        now, activity = time.time(), await booth.activity()
        charts: dict[str, Any] = {name: dict(reading) for name, reading in activity.items()}
        for name, chart in charts.items():
            if chart["server"]:
                sampled[name].append({"started": now - 1, "seconds": 1, "lengths": [1] * chart["server"]["running"]})
            chart["heights"] = _heights([*chart["batches"], *sampled[name]], now)
        running, waiting = booth.occupancy()
        lanes = render("lanes", engines=booth.engines(), charts=charts, now=now, window=_WINDOW_SECONDS)
        return render("counts", running=running, waiting=waiting), lanes

    async def list_tasks() -> list[list[str]]:
        speakers = booth.capabilities("speak").items()
        able = {task: ", ".join(name for name, each in speakers if each.task == task) for task in _TASKS}
        return [[voice, task, able[task] or "Nothing loaded"] for task, voice in _TASKS.items()]

    async def arrive() -> str:
        waits = await crowd.arrive()
        return f"{len(waits)} answers began after {min(waits):.1f} to {max(waits):.1f} s."

    on([page.timer("engine_room", 0.7).tick, page.status.change], read, (), [counts, lanes])
    on(page.status.change, list_tasks, (), [tasks], trigger_mode="always_last")
    if simulate:
        on(simulate.click, arrive, (), [verdict])


def _heights(batches: list[dict[str, Any]], now: float) -> list[int]:
    """For each moment of the window, how many requests shared a step of the model."""
    heights = [0] * _SLOTS
    for batch in batches:
        ends = (batch["started"], batch["started"] + batch["seconds"])
        first, last = (int((moment - now + _WINDOW_SECONDS) / _WINDOW_SECONDS * _SLOTS // 1) for moment in ends)
        for slot in range(max(first, 0), min(last + 1, _SLOTS)):
            heights[slot] = max(heights[slot], len(batch["lengths"]))
    return heights
