"""What a page asks of a conversation: a question, a new subject, a mark, a vote, Stop and Start over.

None of these answers changes the screen, which follows the stream of updates. Each is safe to send twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from backend.api.plumbing import read_json
from backend.booth import Booth
from backend.console.votes import Vote
from backend.errors import BadInput, NotFound
from backend.sessions.comparisons import take_vote
from backend.sessions.items import Question, Reply
from ui.files import Files
from ui.live.requests import Id, PageId, Token, check_conversation
from ui.visitor import Visitor

# It is given the visitor, the question, and the values of the tab's choices.
Ask = Callable[..., Awaitable[object]]


class Asking(BaseModel):
    id: Id  # the page's own for the question
    text: str = ""
    clip: Id | None = None
    pictures: tuple[Id, ...] = Field((), max_length=64, fail_fast=True)
    example: int | None = None  # in place of those two. The text is then its label, in the page's language
    choices: list[str | bool | float | None] = Field([], max_length=8)


class Voting(BaseModel):
    reply: Id
    is_a_tie: bool = False


class Stopping(BaseModel):
    replies: list[Id] = Field(max_length=64, fail_fast=True)


class Marking(BaseModel):
    reply: Id
    helpful: bool | None


class Showing(BaseModel):
    picture: Id
    is_subject: bool = False  # of the whole conversation, which then starts anew


def command_routes(booth: Booth, files: Files, names: list[str], askers: Mapping[str, Ask]) -> APIRouter:
    router = APIRouter(prefix="/{name}")

    def visitor_of(name: str, token: str, page: str) -> Visitor:
        check_conversation(name, names)
        booth.presence.check_not_erased(token)
        return Visitor(booth, files, token, page)

    @router.post("/ask")
    async def ask(request: Request, name: str, token: Token, page: PageId) -> None:
        visitor = visitor_of(check_conversation(name, list(askers)), token, page)
        asking = await read_json(request, Asking)
        if visitor.conversation(name).find(asking.id):
            return
        if asking.example is not None:
            question = await _example(visitor, asking.example, asking.id, asking.text)
        else:
            question = Question(asking.text.strip(), asking.pictures, asking.clip, id=asking.id)
        if question.picture_ids and "see" not in booth.abilities:
            raise BadInput("No model here can see pictures. Remove it, and send your question again.")
        for picture in question.picture_ids:
            booth.media.picture(token, picture)  # raises if it is gone, and the page then uploads it again
        if question.clip_id:
            booth.media.clip(token, question.clip_id)
        await askers[name](visitor, question, *asking.choices)

    @router.post("/show")
    async def show(request: Request, name: str, token: Token, page: PageId) -> None:
        showing = await read_json(request, Showing)
        conversation = (visitor := visitor_of(name, token, page)).conversation(name)
        booth.media.picture(token, showing.picture)
        if showing.picture != conversation.subject:
            if showing.is_subject:
                await conversation.clear(subject=showing.picture)
            visitor.prefill(conversation, showing.picture)

    @router.post("/stop")
    async def stop(request: Request, name: str, token: Token, page: PageId) -> None:
        """Stops the named replies only, so that a Stop delayed by the network cannot end a later one."""
        conversation, stopping = visitor_of(name, token, page).conversation(name), await read_json(request, Stopping)
        named = (item for item in map(conversation.find, stopping.replies) if isinstance(item, Reply))
        await conversation.stop([reply for reply in named if not reply.is_interrupted])

    @router.post("/mark")
    async def mark(request: Request, name: str, token: Token, page: PageId) -> None:
        conversation, marking = visitor_of(name, token, page).conversation(name), await read_json(request, Marking)
        if not isinstance(reply := conversation.find(marking.reply), Reply):
            raise NotFound("That answer is no longer here.")
        await booth.monitor.mark(token, reply.id, marking.helpful)
        reply.helpful = marking.helpful
        conversation.changed(reply)

    @router.post("/vote")
    async def vote(request: Request, name: str, token: Token, page: PageId) -> None:
        conversation, voting = visitor_of(name, token, page).conversation(name), await read_json(request, Voting)
        if not (isinstance(reply := conversation.find(voting.reply), Reply) and (comparison := reply.comparison)):
            raise NotFound("That answer is no longer here.")
        if not comparison.has_a_vote:
            take_vote(conversation, comparison, None if voting.is_a_tie else reply)
            left, right = (comparison.contenders[each.contender].model for each in comparison.replies)
            winner = "tie" if voting.is_a_tie else "left" if reply is comparison.replies[0] else "right"
            if left != right:
                await asyncio.to_thread(
                    booth.votes.add, Vote(comparison.role, left, right, winner, comparison.is_blind)
                )

    @router.post("/clear")
    async def clear(name: str, token: Token, page: PageId) -> None:
        await visitor_of(name, token, page).conversation(name).clear()

    return router


async def _example(visitor: Visitor, index: int, question_id: str, label: str) -> Question:
    booth = visitor.booth
    if not 0 <= index < len(booth.showcase.examples):
        raise NotFound("There is no such example. Reload the page.")
    example = booth.showcase.examples[index]
    question = Question(label if label and example.question == example.label else example.question, id=question_id)
    if example.picture:
        question.picture_ids = (await booth.media.admit(visitor.token, "picture", example.picture.read_bytes()),)
    if example.audio:
        question.clip_id = await booth.media.admit(visitor.token, "clip", example.audio.read_bytes())
        question.language = example.language or booth.showcase.first_language
    return question
