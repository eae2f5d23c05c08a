"""Who is asking, and how a Gradio event reaches the booth."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

import gradio as gr
from gradio.events import Dependency

from backend.booth import Booth
from backend.errors import BadInput, BoothError, as_booth_error
from backend.events import drain
from backend.gate.requests import ChatRequest, Message, ModelSettings, Sampling, VoiceRequest
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question, Reply
from backend.sessions.media import MediaKind
from backend.text.languages import language_code
from ui.files import Files

TEXT_ONLY = "none"  # in place of a voice
Handler = Callable[..., Awaitable[Any]]

_ENDPOINTS = ("transcribe", "ask", "speak", "clone")
_PREFILLING: WeakKeyDictionary[Conversation, asyncio.Task[None]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Visitor:
    booth: Booth
    files: Files
    token: str  # the browser's secret, which all its pages share
    page: str  # this one's, so that a reply is played only where it was asked for

    def conversation(self, name: str) -> Conversation:
        return self.booth.conversations.get(self.token, name)

    async def admit(self, kind: MediaKind, path: str) -> str:
        """Takes a stock component's upload out of Gradio's cache, and gives its id as media."""
        return await self.booth.media.admit(self.token, kind, await self.files.take(path, self.token))

    def options(self, voice: str | None = None, language: str | None = None) -> ChatRequest:
        """How the page's questions are answered."""
        is_spoken = voice not in (None, "", TEXT_ONLY) and self.booth.fleet.has("speak")
        settings = self.conversation("talk").settings if self.booth.offers_settings else ModelSettings()
        return ChatRequest(
            (),
            sampling=settings.sampling,
            system_prompt=settings.system_prompt,
            language=language_code(language),
            as_showcase=True,
            voice=VoiceRequest(self.booth.voices.as_chosen(voice)) if is_spoken else None,
        )

    async def ask(self, name: str, question: Question, voice: str | None = None, language: str | None = None) -> Reply:
        """Starts the reply, which every Transcript of this conversation shows as it comes."""
        conversation = self.conversation(name)
        await conversation.stop()
        conversation.add(question)
        try:
            return self.booth.turn_taker(conversation).respond(self.options(voice, language), Reply(page=self.page))
        except Exception:
            conversation.remove(question)  # it goes back to the composer
            raise

    async def ask_again(self, name: str, question_id: str, voice: str | None, language: str | None) -> None:
        """Repeats a question, or with no id replaces the last one and its reply. A recording is transcribed afresh."""
        conversation = self.conversation(name)
        question = conversation.find(question_id) if question_id else conversation.last_question
        if not isinstance(question, Question):
            raise BadInput("That question is no longer here. Ask it again.")
        again = Question(question.text, question.picture_ids, question.clip_id)
        if not self.booth.media.find(self.token, question.clip_id):
            again.transcript = question.transcript
        if question_id:
            await self.ask(name, again, voice, language)
            return
        await conversation.stop()
        for item in conversation.items[conversation.items.index(question) :]:
            conversation.remove(item)
        try:
            await self.ask(name, again, voice, language)
        except BoothError as error:
            conversation.add(question)
            conversation.add_finished(Reply(error=error), "failed")

    def prefill(self, conversation: Conversation, picture_id: str) -> None:
        """Has the model encode and cache a picture while the visitor is still thinking of a question."""
        message = Message("user", pictures=(self.booth.media.picture(self.token, picture_id),))
        request = ChatRequest((message,), sampling=Sampling(1), affinity=conversation.id)

        async def look() -> None:
            with suppress(BoothError):  # the question will say why
                await drain(self.booth.turns.chat(request, self.token))

        if earlier := _PREFILLING.get(conversation):
            earlier.cancel()
        _PREFILLING[conversation] = task = asyncio.create_task(look())
        task.add_done_callback(lambda _: _PREFILLING.get(conversation) is task and _PREFILLING.pop(conversation))


def explaining(handler: Handler) -> Handler:
    """Turns the booth's errors into Gradio's, which carry their sentence."""

    @wraps(handler)
    async def explained(*arguments: Any, **keywords: Any) -> Any:
        try:
            return await handler(*arguments, **keywords)
        except Exception as error:
            # Not visible, because Gradio's toast would show it as HTML. The page shows it as text.
            raise gr.Error(as_booth_error(error).message, visible=False, print_exception=False) from None

    return explained


def on(
    triggers: Any, handler: Handler, inputs: Sequence[Any] = (), outputs: Sequence[Any] = (), **options: Any
) -> Dependency:
    """Like gr.on, for the page's own events.

    They skip Gradio's queue, because Gradio reloads the page once a queued event has lost its connection.
    """
    return _listen(triggers, explaining(handler), inputs, outputs, queue=False, **options)


def in_browser(triggers: Any, js: str, inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()) -> Dependency:
    """An event that needs no server, and so works without the network."""
    return _listen(triggers, None, inputs, outputs, js=js)


def _listen(
    triggers: Any, handler: Handler | None, inputs: Sequence[Any], outputs: Sequence[Any], **options: Any
) -> Dependency:
    listen = partial(gr.on, triggers) if isinstance(triggers, list) else triggers
    options |= {"show_progress": "hidden", "api_visibility": "private"}
    if handler and handler.__name__ in _ENDPOINTS:  # Gradio would rename the endpoint, which is added later
        options["api_name"] = f"page_{handler.__name__}"
    dependency: Dependency = listen(handler, list(inputs), list(outputs), **options)
    return dependency
