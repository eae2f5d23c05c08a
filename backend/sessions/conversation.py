"""One conversation: its items, the history that a model is given of them, and the recording of a reply's events."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from backend.errors import as_booth_error
from backend.events import Event, Heard, Marks, Note
from backend.gate.requests import Message, ModelSettings, ToolCall
from backend.media.clip import Clip
from backend.media.pictures import Picture
from backend.sessions.items import Item, Marked, Outcome, Question, Reply, new_id
from backend.sessions.media import MediaStore, gone
from backend.turns.turn import Events

Relay = Callable[[Event], Awaitable[None]]

MAX_ITEMS = 2000  # far more than any model's context, so the gate has said that turns were left out


class Conversation:
    def __init__(
        self,
        visitor: str,
        media: MediaStore,
        on_change: Callable[["Conversation", Item | None], None],
        make_room: Callable[[str, int], None],
    ) -> None:
        """`make_room` is given the visitor and the bytes that are about to be added, and raises to refuse them."""
        self.visitor, self.id = visitor, new_id("conv")
        self.items: list[Item] = []
        self.subject: str | None = None  # the id of a picture that all of it is about
        self.is_new = True  # nothing has happened in it since the server started
        self.changed_at = self.cleared_at = 0.0  # Unix times, by which the copies that pages keep are ordered
        self.watchers: set[asyncio.Event] = set()  # of the pages that show it
        self.settings = ModelSettings()  # that its visitor has chosen
        self.true_text = ""  # against which listeners' replies are scored
        self.sessions = 0  # of Realtime, that have it open
        self._started: list[Reply] = []
        self._media, self._on_change, self.make_room = media, on_change, partial(make_room, visitor)

    @property
    def active_replies(self) -> list[Reply]:
        self._started = [reply for reply in self._started if reply.is_active]
        return list(self._started)

    @property
    def last_question(self) -> Question | None:
        return next((each for each in reversed(self.items) if isinstance(each, Question) and each.role == "user"), None)

    @property
    def is_open(self) -> bool:
        return bool(self.watchers or self.sessions or self.active_replies)

    @property
    def size(self) -> int:
        """Bytes of memory, without media and sound."""
        return 1000 + sum(item.size for item in self.items)

    def find(self, item_id: str) -> Item | None:
        return next((item for item in self.items if item.id == item_id), None)

    def add(self, question: Question, at: int | None = None) -> None:
        self.make_room(question.size)
        for older in self.items:  # only the newest recording can be asked again
            if isinstance(older, Question) and older.clip_id and older.transcript is not None and question.clip_id:
                if self.watchers:
                    older.earlier_clip_id = older.clip_id
                elif older.clip_id != question.clip_id:
                    self._media.remove(self.visitor, older.clip_id)
                older.clip_id, older.version = None, older.version + 1
        if question.transcribing:
            question.transcribing.add_done_callback(lambda _: self._transcribed(question))
        self._insert(question, at)

    def record(self, events: Events, reply: Reply, relay: Relay | None = None) -> Reply:
        """Adds a reply, which these events fill in the background. `relay` is told of each."""
        reply.task = asyncio.create_task(self._fill(events, reply, self.last_question, relay))
        self._started.append(reply)
        self._insert(reply)
        return reply

    def add_finished(self, reply: Reply, outcome: Outcome) -> None:
        """Adds a reply that never began, and only says why."""
        reply.outcome = outcome
        self._insert(reply)

    def restore(self, subject: str | None, items: list[Item], changed_at: float) -> None:
        """Takes a page's copy, unless this has changed since the server started or has taken a later copy."""
        if self.is_new and changed_at > self.changed_at:
            self.make_room(sum(item.size for item in items) - sum(item.size for item in self.items))
            version = 1 + max((item.version for item in self.items), default=0)
            for item in items:
                item.version = version
            self.subject, self.items, self.changed_at = subject, items, changed_at
            self._announce(None)

    async def stop(self, replies: list[Reply] | None = None, cut: bool = False, reason: str = "") -> None:
        """Stops these replies, or all that are being made or played. Only `cut` takes words out of the history."""
        for reply in (replies := self.active_replies if replies is None else replies):
            if cut:
                reply.cut(reply.seconds_played)
            reply.is_interrupted, reply.stop_reason = True, reason
            if reply.outcome == "running" and reply.task:
                reply.outcome = "cancelled"
                reply.task.cancel()
            self.changed(reply)
        for reply in replies:
            await reply.finished()  # and so has let go of its engines

    def remove(self, item: Item) -> None:
        self.items = [other for other in self.items if other is not item]
        self.changed()

    async def clear(self, subject: str | None = None, keep: tuple[str, ...] = ()) -> None:
        """Empties it, and removes its media but for `subject` and `keep`."""
        await self.stop()
        questions = [item for item in self.items if isinstance(item, Question)]
        for question in questions:
            if question.transcribing:
                question.transcribing.cancel()
        for media_id in self.media_ids() - {subject, *keep}:
            self._media.remove(self.visitor, media_id)
        self.items, self.subject, self._started = [], subject, self.active_replies
        self.changed()
        self.cleared_at = self.changed_at

    def media_ids(self) -> set[str]:
        questions = [item for item in self.items if isinstance(item, Question)]
        named = (media_id for each in questions for media_id in (each.clip_id, each.earlier_clip_id, *each.picture_ids))
        listened = (item.listened for item in self.items if isinstance(item, Reply) and item.listened)
        heard = (media_id for each in listened for media_id in (each.clip_id, each.original_id))
        return set(filter(None, (self.subject, *named, *heard)))

    def changed(self, item: Item | None = None) -> None:
        self.is_new, self.changed_at = False, max(time.time(), self.changed_at + 1e-6)
        if item:
            item.version += 1
        self._announce(item)

    def history(self, *upcoming: Question, contender: int | None = None) -> list[Message]:
        """The conversation as the model is told it: what the screen shows, but for questions whose turn failed."""
        messages: list[Message] = []
        asked: list[Question] = []
        carried: tuple[str, ...] = (self.subject,) if self.subject else ()

        def is_its_own(reply: Reply) -> bool:
            """Whether a reply belongs in this history. Replies that run side by side do not see each other."""
            return not reply.label or (
                bool(reply.comparison) and reply.contender == contender and reply.outcome != "running"
            )

        for item in (item for item in (*self.items, *upcoming) if isinstance(item, Question) or is_its_own(item)):
            if isinstance(item, Question):
                asked += [] if item.is_unheard else [item]
            elif item.remembered_text:
                said = Message("assistant", item.remembered_text, whole_text=item.text if item.played_text else "")
                messages += [*self._messages(asked, carried), said]
                asked, carried = [], ()
            elif not item.keeps_its_question:  # one that failed would fail again, and with it every later turn
                shown = [
                    each for each in asked if each.text or each.picture_ids or each.transcript or each.transcribing
                ]
                if shown and not item.error:
                    messages, carried = [*messages, *self._messages(shown, carried)], ()
                asked = []
        return [*messages, *self._messages(asked, carried, is_newest=True)]

    def _insert(self, item: Item, at: int | None = None) -> None:
        at = len(self.items) if at is None else at
        self.items = [*self.items[:at], item, *self.items[at:]][-MAX_ITEMS:]
        self.changed(item)

    def _announce(self, item: Item | None) -> None:
        self._on_change(self, item)
        for watcher in self.watchers:
            watcher.set()

    def _messages(self, questions: list[Question], carried: tuple[str, ...], is_newest: bool = False) -> list[Message]:
        if carried and questions and not questions[0].picture_ids:  # as one message, which is what models learnt on
            questions, carried = [replace(questions[0], picture_ids=carried[-1:]), *questions[1:]], carried[:-1]
        older = [self._message(Question(picture_ids=(media_id,)), is_newest=False) for media_id in carried]
        return [*older, *(self._message(question, is_newest) for question in questions)]

    def _message(self, question: Question, is_newest: bool) -> Message:
        if question.function:
            return Message("assistant", calls=(ToolCall(question.call_id, question.function, question.text),))
        found = [self._media.find(self.visitor, media_id) for media_id in question.picture_ids]
        pictures = tuple(picture for picture in found if isinstance(picture, Picture))
        if is_newest and len(pictures) < len(found):
            raise gone("picture")
        text = "\n".join(filter(None, ["(an earlier picture)" * (len(pictures) < len(found)), question.text]))
        message = Message(question.role, text, pictures, transcript=question.transcript, call_id=question.call_id)
        clip = self._media.find(self.visitor, question.clip_id)
        # A responder that hears gets the newest sound itself. Older sound is its transcript.
        if isinstance(clip, Clip) and (is_newest or (question.transcribing and question.transcript is None)):
            return replace(message, clips=(clip,), transcribing=question.transcribing, language=question.language)
        if question.clip_id and question.transcript is None:
            if is_newest:
                raise gone("recording")
            return replace(message, transcript="(a recording)")
        return message

    def _transcribed(self, question: Question) -> None:
        assert question.transcribing
        if question.transcribing.cancelled() or question.transcribing.exception():
            question.transcribing = None  # the reply says why, and asking again hears it afresh
        else:
            question.transcript = question.transcribing.result().text
        self.changed(question)

    async def _fill(self, events: Events, reply: Reply, question: Question | None, relay: Relay | None) -> None:
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Heard) and question:
                        question.transcript, question.version = event.text, question.version + 1
                    if isinstance(event, Marks):
                        reply.marked = self._marked(event)
                    if not self._was_said(event):
                        reply.record(event)
                    self.changed(reply)
                    if relay:
                        await relay(event)
            reply.outcome = "done"
        except Exception as error:
            reply.outcome, reply.error = "failed", as_booth_error(error).with_traceback(None)
        except asyncio.CancelledError:
            reply.outcome = "cancelled"
            raise
        finally:
            self.changed(reply)

    def _marked(self, marks: Marks) -> Marked | None:
        picture = marks.picture
        ids = (each for each in self.media_ids() if self._media.find(self.visitor, each) is picture)
        return next((Marked(each, picture.width, picture.height, marks.boxes) for each in ids), None)

    def _was_said(self, event: Event) -> bool:
        """Whether this is a lasting note that an earlier reply already shows."""
        replies = (item for item in self.items if isinstance(item, Reply))
        return isinstance(event, Note) and event.lasting and any(event.message in reply.notes for reply in replies)
