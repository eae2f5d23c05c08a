"""Media is uploaded once, decoded, and from then on named by an id that belongs to its visitor."""

from typing import Literal, TypeVar

from backend.errors import NotFound
from backend.media.clip import Clip
from backend.media.pictures import Picture
from backend.scheduling.memory import MemoryBudget
from backend.sessions.items import new_id
from backend.sessions.presence import Presence
from backend.turns.decoding import MediaDecoder

Media = Picture | Clip | bytes  # bytes are a recording to clone, which is decoded in a way of its own
MediaKind = Literal["picture", "clip", "recording"]
Wanted = TypeVar("Wanted", Picture, Clip, bytes)


class MediaStore:
    """In memory only. Past a budget, whoever holds most loses their oldest, and sound cannot push out pictures."""

    def __init__(self, memory: MemoryBudget, decoder: MediaDecoder, presence: Presence) -> None:
        self._pictures, self._recordings = memory.kept_pictures, memory.kept_recordings
        self._decoder, self._presence = decoder, presence

    async def admit(self, visitor: str, kind: MediaKind, data: bytes, media_id: str | None = None) -> str:
        """Decodes an upload, keeps it for this visitor, and returns its id."""
        self._decoder.check_size(data)
        if kind == "picture":
            return self.put(visitor, await self._decoder.picture(data), media_id)
        return self.put(visitor, await self._decoder.clip(data) if kind == "clip" else data, media_id)

    def put(self, visitor: str, media: Media, media_id: str | None = None) -> str:
        self._presence.check_not_erased(visitor)  # which can happen while it is decoded
        self._keep(visitor, media_id := media_id or new_id("media"), media)
        return media_id

    def find(self, visitor: str, media_id: str | None) -> Media | None:
        """Returns it if it is still here, and starts its hour again."""
        key = visitor, media_id or ""
        media: Media | None = self._pictures.get(*key) or self._recordings.get(*key)
        if media:
            self._keep(*key, media)
        return media

    def picture(self, visitor: str, media_id: str) -> Picture:
        return self._get(visitor, media_id, Picture)

    def clip(self, visitor: str, media_id: str) -> Clip:
        return self._get(visitor, media_id, Clip)

    def recording(self, visitor: str, media_id: str) -> bytes:
        return self._get(visitor, media_id, bytes)

    def remove(self, visitor: str, media_id: str | None) -> None:
        for cache in (self._pictures, self._recordings):
            cache.pop(visitor, media_id or "")

    def erase(self, visitor: str | None) -> None:
        """Removes one visitor's media, or everyone's."""
        self._pictures.erase(visitor)
        self._recordings.erase(visitor)

    def _get(self, visitor: str, media_id: str, kind: type[Wanted]) -> Wanted:
        if not isinstance(media := self.find(visitor, media_id), kind):
            raise gone("picture" if kind is Picture else "recording")
        return media

    def _keep(self, visitor: str, media_id: str, media: Media) -> None:
        if isinstance(media, Picture):
            cache, size = self._pictures, media.size
        else:
            cache, size = self._recordings, media.samples.nbytes if isinstance(media, Clip) else len(media)
        # An owner can raise the limits, and one file must not push out everyone else's.
        cache.put(visitor, media_id, media, min(1000 + size, cache.capacity // 2))
        cache.trim(visitor)


def gone(what: str) -> NotFound:
    return NotFound(f"This {what} is no longer here. Remove it, and add it again.", code="media_not_found")
