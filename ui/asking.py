"""What every tab with a conversation asks of the booth."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from markdown_it import MarkdownIt

from backend.admission.requests import ChatRequest, VoiceRequest
from backend.booth import Booth, Events
from backend.events import Event, Text, Written
from backend.media.data_urls import from_base64, to_data_url
from backend.media.languages import language_code
from ui.streams import Json, visitor_of

# A model's words get no markup of their own, and cannot make the browser fetch or follow anything.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_MARKDOWN.disable(["link", "image", "autolink", "reference"])


class Asking:
    def __init__(self, booth: Booth) -> None:
        self._booth = booth

    async def ask(self, data: Json) -> AsyncGenerator[Event | Json, None]:
        request = await self.read_request(data)
        events = self._booth.converse(request, visitor_of(data), str(data["conversation"]), bool(data["continues"]))
        async with aclosing(formatted(events)) as shown:
            async for event in shown:
                yield event

    async def picture(self, data: Json) -> str:
        """The picture as the model will see it. Browsers cannot show every format, nor all of them upright."""
        return to_data_url((await self._booth.decode.picture(from_base64(data["file"], "picture"))).jpeg, "image/jpeg")

    async def look(self, data: Json) -> AsyncGenerator[Event | Json, None]:
        picture = await self._booth.decode.picture(from_base64(data["picture"], "picture"))
        async with aclosing(self._booth.look_ahead(picture, visitor_of(data), str(data["conversation"]))) as events:
            async for event in events:
                yield event

    async def forget(self, data: Json) -> None:
        self._booth.conversations.forget(visitor_of(data), str(data["conversation"]))

    async def read_request(self, data: Json) -> ChatRequest:
        booth = self._booth
        pictures = [from_base64(picture, "picture") for picture in data["pictures"]]
        clips = [] if data["clip"] is None else [await asyncio.to_thread(from_base64, data["clip"], "clip")]
        return ChatRequest(
            (await booth.decode.message("user", data["text"], pictures, clips),),
            language=language_code(data["language"]),
            house_prompt=booth.showcase.system_prompt,
            voice=VoiceRequest(data["voice"]) if data["voice"] and booth.fleet.has("speak") else None,
        )


async def formatted(events: Events) -> AsyncGenerator[Event | Json, None]:
    """The same events, and the reply as HTML once it is whole."""
    text = ""
    async with aclosing(events):
        async for event in events:
            yield event
            if isinstance(event, Text):
                text += event.delta
            elif isinstance(event, Written):
                yield {"type": "formatted", "html": _MARKDOWN.render(text)}
