"""A conversation as its page keeps it, so that it can give it back to a server that has restarted."""

from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, Field

from backend.errors import BoothError
from backend.sessions.conversation import MAX_ITEMS, Conversation
from backend.sessions.items import Item, Marked, Outcome, Question, Reply
from ui.live.requests import Id

_LONGEST_TEXT, _MOST_PIECES, _MOST_NOTES = 100_000, 10_000, 32


class SavedItem(BaseModel):
    kind: Literal["question", "reply"]
    id: Id
    text: str = Field(max_length=_LONGEST_TEXT)
    heard: str | None = Field(None, max_length=_LONGEST_TEXT)  # a question's transcript, or what was played of a reply
    picture_ids: tuple[Id, ...] = Field((), max_length=64, fail_fast=True)
    clip_id: Id | None = None
    label: str = Field("", max_length=200)
    outcome: Outcome = "done"
    is_interrupted: bool = False
    spoken: bool = False
    synthetic: bool = True
    pieces: int = Field(0, ge=0, le=_MOST_PIECES)
    notes: list[str] = Field([], max_length=_MOST_NOTES)
    sources: list[str] = Field([], max_length=_MOST_NOTES)
    error: str | None = None
    table: list[tuple[str, ...]] = Field([], max_length=_MOST_NOTES)
    marked: Marked | None = None
    can_be_marked: bool = False
    helpful: bool | None = None


class Saved(BaseModel):
    changed_at: float = Field(1, ge=0, allow_inf_nan=False)
    subject: Id | None = None
    items: list[SavedItem] = Field(max_length=MAX_ITEMS, fail_fast=True)


def save(item: Item) -> dict[str, object]:
    if isinstance(item, Question):
        media = {"picture_ids": item.picture_ids, "clip_id": item.clip_id}
        return {"kind": "question", "id": item.id, "text": item.text, "heard": item.transcript, **media}
    state: dict[str, object] = {
        "label": item.label,
        "outcome": item.outcome,
        "is_interrupted": item.is_interrupted,
        "spoken": item.spoken,
        "synthetic": item.synthetic,
    }
    state |= {"pieces": min(len(item.sound), _MOST_PIECES), "notes": item.notes[:_MOST_NOTES]}
    state |= {"sources": item.sources, "error": item.error and item.error.message}
    state |= {"table": item.table, "marked": item.marked and asdict(item.marked)}
    state |= {"can_be_marked": item.can_be_marked, "helpful": item.helpful}
    return {"kind": "reply", "id": item.id, "text": item.text, "heard": item.played_text, **state}


def restore(conversation: Conversation, saved: Saved) -> None:
    conversation.restore(saved.subject, [_item(each) for each in saved.items], saved.changed_at)


def _item(saved: SavedItem) -> Item:
    if saved.kind == "question":
        return Question(saved.text, saved.picture_ids, saved.clip_id, saved.heard, id=saved.id)
    reply = Reply(saved.spoken, label=saved.label, id=saved.id, text=saved.text, played_text=saved.heard)
    reply.synthetic, reply.notes, reply.sources = saved.synthetic, saved.notes, saved.sources
    reply.is_interrupted, reply.table = saved.is_interrupted, saved.table
    reply.can_be_marked, reply.helpful = saved.can_be_marked, saved.helpful
    is_drawable = saved.marked and saved.marked.width > 0 < saved.marked.height and any(saved.marked.boxes)
    reply.marked = saved.marked if is_drawable else None
    reply.error = BoothError(saved.error) if saved.error else None
    reply.sound = [b""] * min(saved.pieces, 10 + len(saved.text))  # the page has them
    reply.outcome = "cancelled" if saved.outcome == "running" else saved.outcome
    return reply
