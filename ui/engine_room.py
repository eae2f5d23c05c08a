"""The Engine room tab. It shows numbers only: nothing that a visitor said ever gets here."""

import asyncio
import time
from collections.abc import AsyncGenerator

from backend.admission.capabilities import Task
from backend.booth import Booth
from backend.engines.engine import Engine
from backend.engines.readings import read_activity
from ui.crowd import VISITORS, Crowd
from ui.panel import panel
from ui.streams import Json

_TASKS = {Task.PRESET: "A preset", Task.CLONE: "A stored voice, or a recording", Task.DESIGN: "A description"}


def engine_room_tab(booth: Booth) -> None:
    crowd = Crowd(booth)

    async def readings(_: Json) -> Json:
        speakers = booth.fleet.loaded("speak")
        return {
            "now": time.time(),
            "running": len(booth.room.running),
            "waiting": len(booth.room.line),
            "engines": await asyncio.gather(*map(_reading, booth.fleet.engines.values())),
            "tasks": [
                {
                    "voice": voice,
                    "task": task,
                    "engines": [name for name, capabilities in speakers.items() if capabilities.task == task],
                }
                for task, voice in _TASKS.items()
            ],
        }

    async def simulate(_: Json) -> AsyncGenerator[Json, None]:
        yield {"type": "crowd", "waits": await crowd.arrive()}

    panel("engine_room", [readings], [simulate], visitors=0 if booth.settings.public else VISITORS)


async def _reading(engine: Engine) -> Json:
    return {
        "name": engine.name,
        "role": engine.spec.role,
        "model": engine.model,
        "load": engine.load,
        "restarts": engine.restarts,
        "state": engine.status.state,
        "detail": engine.status.detail,
        **await read_activity(engine),
    }
