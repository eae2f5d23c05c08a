"""Turn-taking, for the page and Realtime alike: it adds questions, starts replies, and handles barge-in."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from backend.errors import BoothError, Full
from backend.events import Heard
from backend.gate.requests import ChatRequest
from backend.scheduling.shares import caller
from backend.scheduling.tasks import cancel
from backend.sessions.conversation import Conversation, Relay
from backend.sessions.items import Question, Reply, new_id
from backend.sessions.media import MediaStore
from backend.turns.ahead.early_turn import EarlyTurn
from backend.turns.runner import Turns

_MAX_BEING_TRANSCRIBED = 4
_PAUSE_SECONDS = 1.5  # speech that starts this soon into a reply is the rest of the question, after a pause


@dataclass(frozen=True)
class Playback:
    """What a page says that it is playing. Realtime clients do not say, so there the server's estimate is used."""

    reply_id: str = ""
    seconds: float = 0


class TurnTaker:
    def __init__(self, conversation: Conversation, turns: Turns, media: MediaStore) -> None:
        self.conversation, self._turns, self._media = conversation, turns, media
        self.caller, self.active_at = caller.get(), time.monotonic()
        self.as_showcase = True  # so it listens for the showcase's languages
        self._transcribing: set[asyncio.Future[Heard]] = set()
        self._early: EarlyTurn | None = None

    def start_transcript(self, question: Question, language: str | None) -> None:
        """Transcribes a question's recording now, and not as a step of the turn that answers it."""
        if question.clip_id:
            clip = self._media.clip(self.conversation.visitor, question.clip_id)
            question.transcribing = self._turns.transcribe_early(clip, question.language or language, self.as_showcase)

    async def add(self, question: Question, at: int | None = None) -> None:
        """Adds a question. If that is refused, its transcript is cancelled."""
        try:
            if question.transcribing and len(self._transcribing) >= _MAX_BEING_TRANSCRIBED:
                raise Full("Speech is arriving faster than it can be heard. Wait for the transcripts.")
            self.conversation.add(question, at)
        except BoothError:
            await cancel(question.transcribing)
            raise
        if question.transcribing:
            self._transcribing.add(question.transcribing)
            question.transcribing.add_done_callback(self._transcribing.discard)

    def respond(self, options: ChatRequest, reply: Reply, relay: Relay | None = None) -> Reply:
        """Starts the answer to the history, after the messages of `options`. A refusal raises, and adds nothing."""
        conversation, reply.spoken = self.conversation, options.voice is not None
        reply.can_be_marked = options.as_showcase and self._turns.are_reviewed
        conversation.make_room(reply.size)
        early = self._early
        if not (early and early.answers(self._basis(options))):
            self.drop_early_turn()
            events = self._turns.chat(self._request(options, reply.id), conversation.visitor)
            return conversation.record(events, reply, relay)
        reply.id, events, self._early = early.reply_id, early.keep(), None
        if task := conversation.record(events, reply, relay).task:
            task.add_done_callback(lambda _: early.drop())  # a task that is cancelled before it starts closes nothing
        return reply

    def respond_early(self, options: ChatRequest, upcoming: Question) -> None:
        """Starts the answer to a question that may not be over. `respond` takes it up, if nothing has changed."""
        self.drop_early_turn()
        with suppress(BoothError):
            request = self._request(options, new_id(), upcoming)
            self._early = self._turns.chat_early(request, self.conversation.visitor, self._basis(options, upcoming))

    def drop_early_turn(self) -> None:
        if self._early:
            self._early.drop()
        self._early = None

    def sounding(self, playback: Playback | None) -> list[Reply]:
        """Returns the replies that are being made or played."""
        replies, playing = (
            self.conversation.active_replies,
            self.conversation.find(playback.reply_id if playback else ""),
        )
        if not (playback and isinstance(playing, Reply) and not playing.is_interrupted):
            return replies
        is_left_to_play = playing.outcome == "running" or playback.seconds < playing.seconds_made - 0.1
        return [reply for reply in replies if reply is not playing] + [playing] * is_left_to_play

    async def barge_in(self, playback: Playback | None = None) -> None:
        """Stops the replies that the visitor has spoken over, and cuts them to the words that were played."""
        conversation, replies = self.conversation, self.sounding(playback)
        if playback is None:
            return await conversation.stop(replies, cut=True, reason="turn_detected")
        playing = next((reply for reply in replies if reply.id == playback.reply_id), None)
        if playing:
            playing.cut(playback.seconds)
        await conversation.stop(replies)
        question = conversation.last_question
        for reply in replies if question and question.transcribing else ():
            is_unheard = not reply.sound if reply.spoken else not reply.text
            if is_unheard or (reply is playing and playback.seconds < _PAUSE_SECONDS):
                conversation.remove(reply)

    def _request(self, options: ChatRequest, reply_id: str, *upcoming: Question) -> ChatRequest:
        messages = (*options.messages, *self.conversation.history(*upcoming))
        return replace(options, messages=messages, affinity=self.conversation.id, reply_id=reply_id)

    def _basis(self, options: ChatRequest, *upcoming: Question) -> object:
        items = (*self.conversation.items, *upcoming)
        said = [(each.id, each.remembered_text if isinstance(each, Reply) else each.picture_ids) for each in items]
        return options, self.conversation.subject, said
