"""The Compare tab: one question, two responders."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from backend.booth import Booth
from backend.events import Event
from ui.asking import Asking, formatted
from ui.panel import panel
from ui.streams import Json, visitor_of


def responders(booth: Booth) -> dict[str, str]:
    return {
        name: spec.model.rpartition("/")[2] for name, spec in booth.profile.engines.items() if spec.role == "respond"
    }


def compare_tab(booth: Booth) -> None:
    asking = Asking(booth)

    async def answer(data: Json) -> AsyncGenerator[Event | Json, None]:
        request = replace(await asking.read_request(data), model=data["model"])
        async with aclosing(formatted(booth.chat(request, visitor_of(data)))) as events:
            async for event in events:
                yield event

    panel("compare", [asking.picture], [answer], showcase=booth.showcase, responders=responders(booth))
