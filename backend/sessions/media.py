"""Media is uploaded once, admitted, and from then on named by an id that belongs to its visitor."""

from backend.errors import NotFound
from backend.media.clip import Clip
from backend.media.pictures import Picture
from backend.sessions.fair_cache import FairCache

Media = Picture | Clip | bytes  # bytes are a recording to clone, which is decoded in a way of its own

_PICTURE_BYTES = 100 * 2**20
_SOUND_BYTES = 80 * 2**20
IDLE_SECONDS = 3600


class MediaStore:
    """In memory only. Past a budget, whoever holds most loses their oldest, and sound cannot push out pictures."""

    def __init__(self) -> None:
        self._pictures: FairCache[str, Media] = FairCache(_PICTURE_BYTES, IDLE_SECONDS)
        self._sounds: FairCache[str, Media] = FairCache(_SOUND_BYTES, IDLE_SECONDS)

    def put(self, visitor: str, media_id: str, media: Media) -> None:
        cache = self._pictures if isinstance(media, Picture) else self._sounds
        cache.put(visitor, media_id, media, _size(media))
        cache.trim(visitor)

    def find(self, visitor: str, media_id: str | None) -> Media | None:
        key = visitor, media_id or ""
        if media := self._pictures.get(*key) or self._sounds.get(*key):
            self.put(*key, media)  # its hour starts again
        return media

    def remove(self, visitor: str, media_id: str | None) -> None:
        for cache in (self._pictures, self._sounds):
            cache.pop(visitor, media_id or "")

    def erase(self, visitor: str | None) -> None:
        """One visitor's, or everyone's."""
        self._pictures.erase(visitor)
        self._sounds.erase(visitor)

    def expire(self) -> None:
        self._pictures.expire()
        self._sounds.expire()


def gone(what: str) -> NotFound:
    return NotFound(f"This {what} is no longer here. Remove it, and add it again.", code="media_not_found")


def _size(media: Media) -> int:
    """At most half a budget: an owner can raise the limits, and one file must not push out everyone else's."""
    size = media.samples.nbytes if isinstance(media, Clip) else media.size if isinstance(media, Picture) else len(media)
    return min(1000 + size, _SOUND_BYTES // 2)
