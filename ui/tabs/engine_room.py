"""The Engine room tab. It shows numbers only: nothing that a visitor said ever gets here."""

import asyncio
import time
from collections import defaultdict, deque
from typing import Any

import gradio as gr

from backend.engines.readings import read_activity
from backend.gate.capabilities import Task
from ui.crowd import VISITORS, Crowd
from ui.layout import Page, button
from ui.rendering import render
from ui.visitor import on

LABEL = "Engine room"

_TASKS = {Task.PRESET: "Ready-made", Task.CLONE: "Cloned from a recording", Task.DESIGN: "Designed from a description"}
_ABOUT = (
    "**This is the booth at work, live.** One model listens, one answers and one speaks. When several people ask at "
    "once, a model takes their questions together, which is quicker than answering them one by one."
)
_WINDOW_SECONDS, _SLOTS = 30, 120


def build(page: Page) -> None:
    booth, crowd = page.booth, Crowd(page.booth)
    # Other servers than our worker tell only what they are running now, so their past is kept here.
    sampled: defaultdict[str, deque[dict[str, Any]]] = defaultdict(lambda: deque(maxlen=10 * _WINDOW_SECONDS))
    gr.Markdown(_ABOUT, elem_classes="about")
    with gr.Row(elem_classes="room-top"):
        counts = gr.HTML(apply_default_css=False)
        if has_crowd := not booth.settings.public:
            verdict = gr.HTML(apply_default_css=False)
            simulate = button(f"Simulate a crowd of {VISITORS}", "wave", "button primary simulate")
            stop = button("Stop the crowd", "stop", "button disperse")
    lanes = gr.HTML(apply_default_css=False, elem_classes=["card", "lanes"])
    tasks = gr.HTML(apply_default_css=False, elem_classes="tasks")

    async def read() -> tuple[str, str]:
        engines = booth.fleet.engines
        now, activity = time.time(), await asyncio.gather(*map(read_activity, engines.values()))
        charts: dict[str, Any] = dict(zip(engines, activity, strict=True))
        for name, chart in charts.items():
            if chart["server"]:
                sampled[name].append({"started": now - 1, "seconds": 1, "lengths": [1] * chart["server"]["running"]})
            chart["heights"] = _heights([*chart["batches"], *sampled[name]], now)
        running, waiting = booth.scheduler.occupancy()
        lanes = render("lanes", engines=booth.engines(), charts=charts, now=now, window=_WINDOW_SECONDS)
        return render("counts", running=running, waiting=waiting), lanes

    async def list_tasks() -> str:
        speakers = booth.fleet.loaded("speak").values()
        able = {
            task: ", ".join(each.model.rpartition("/")[2] for each in speakers if each.task == task) for task in _TASKS
        }
        return render("tasks", rows=[(voice, able[task]) for task, voice in _TASKS.items()])

    async def crowd_state() -> str:
        return render("crowd", crowd=crowd)

    async def arrive() -> None:
        crowd.arrive()

    ticks = [page.timer("engine_room", 0.7).tick, page.status.change]
    on(ticks, read, (), [counts, lanes])
    on(page.status.change, list_tasks, (), [tasks], trigger_mode="always_last")
    if has_crowd:
        for trigger in (ticks, on(simulate.click, arrive).success, on(stop.click, crowd.stop).success):
            on(trigger, crowd_state, (), [verdict])


def _heights(batches: list[dict[str, Any]], now: float) -> list[int]:
    """For each moment of the window, how many requests shared a step of the model."""
    heights = [0] * _SLOTS
    for batch in batches:
        ends = (batch["started"], batch["started"] + batch["seconds"])
        first, last = (int((moment - now + _WINDOW_SECONDS) / _WINDOW_SECONDS * _SLOTS // 1) for moment in ends)
        for slot in range(max(first, 0), min(last + 1, _SLOTS)):
            heights[slot] = max(heights[slot], len(batch["lengths"]))
    return heights
