"""Who is asking, and how a Gradio event reaches the booth."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any

import gradio as gr
from gradio.events import Dependency

from backend.gate.requests import ChatRequest, VoiceRequest
from backend.booth import Booth, MediaKind
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question, Reply
from backend.errors import BadInput, as_booth_error
from backend.text.languages import language_code
from ui.files import Files

TEXT_ONLY = "none"  # in place of a voice
Handler = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class Visitor:
    booth: Booth
    files: Files
    token: str  # the browser's secret, which all its pages share
    page: str  # this one's, so that a reply is played only where it was asked for

    def conversation(self, name: str) -> Conversation:
        return self.booth.conversation(self.token, name)

    async def admit(self, kind: MediaKind, path: str) -> str:
        """Takes a stock component's upload out of Gradio's cache, and gives its id as media."""
        return await self.booth.admit_media(self.token, kind, await self.files.take(path, self.token))

    def options(self, voice: str | None = None, language: str | None = None) -> ChatRequest:
        """How the page's questions are answered."""
        is_spoken = voice not in (None, "", TEXT_ONLY) and self.booth.has("speak")
        return ChatRequest(
            (),
            language=language_code(language),
            as_showcase=True,
            voice=VoiceRequest(voice) if is_spoken else None,
        )

    async def ask(self, name: str, question: Question, voice: str | None = None, language: str | None = None) -> Reply:
        """Starts the reply, which every Transcript of this conversation shows as it comes."""
        conversation = self.conversation(name)
        await conversation.interrupt()
        conversation.add(question)
        try:
            return conversation.respond(self.options(voice, language), Reply(page=self.page))
        except Exception:
            conversation.remove(question)  # it stays in the composer
            raise

    async def ask_again(self, name: str, question_id: str, voice: str | None, language: str | None) -> None:
        """A recording is heard afresh, because the language may have been the trouble."""
        conversation = self.conversation(name)
        questions = [item for item in conversation.items if isinstance(item, Question)]
        question = conversation.find(question_id) if question_id else next(reversed(questions), None)
        if not isinstance(question, Question):
            raise BadInput("That question is no longer here. Ask it again.")
        unanswered = [] if question_id else conversation.items[conversation.items.index(question) :]
        can_be_heard = self.booth.has_media(self.token, question.clip_id)
        again = Question(question.text, question.picture_ids, question.clip_id)
        await self.ask(name, again if can_be_heard else replace(again, transcript=question.transcript), voice, language)
        for item in unanswered:
            conversation.remove(item)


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
    dependency: Dependency = listen(handler, list(inputs), list(outputs), **options)
    return dependency
