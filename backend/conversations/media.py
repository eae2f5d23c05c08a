"""Media is uploaded once, admitted, and from then on named by an id that belongs to its visitor."""

from cachetools import TTLCache

from backend.errors import NotFound
from backend.media.clip import Clip
from backend.media.pictures import Picture

Media = Picture | Clip | bytes  # bytes are a recording to clone, which is decoded in a way of its own

_PICTURE_BYTES = 100 * 2**20
_SOUND_BYTES = 80 * 2**20
IDLE_SECONDS = 3600


class MediaStore:
    """In memory only. Past its budget the least recently used goes first, and sound cannot push out pictures."""

    def __init__(self) -> None:
        self._pictures: TTLCache[tuple[str, str], Media] = TTLCache(_PICTURE_BYTES, IDLE_SECONDS, getsizeof=_size)
        self._sounds: TTLCache[tuple[str, str], Media] = TTLCache(_SOUND_BYTES, IDLE_SECONDS, getsizeof=_size)

    def put(self, visitor: str, media_id: str, media: Media) -> None:
        (self._pictures if isinstance(media, Picture) else self._sounds)[visitor, media_id] = media

    def find(self, visitor: str, media_id: str | None) -> Media | None:
        key = visitor, media_id or ""
        if media := self._pictures.get(key) or self._sounds.get(key):
            self.put(*key, media)  # its hour starts again
        return media

    def remove(self, visitor: str, media_id: str | None) -> None:
        for cache in (self._pictures, self._sounds):
            cache.pop((visitor, media_id or ""), None)

    def erase(self, visitor: str | None) -> None:
        """One visitor's, or everyone's."""
        for owner, media_id in [*self._pictures, *self._sounds]:
            if visitor in (None, owner):
                self.remove(owner, media_id)

    def expire(self) -> None:
        self._pictures.expire()
        self._sounds.expire()


def gone(what: str) -> NotFound:
    return NotFound(f"This {what} is no longer here. Remove it, and add it again.", code="media_not_found")


def _size(media: Media) -> int:
    """At most a whole budget, because an owner can raise the limits past it."""
    if isinstance(media, Clip):
        return min(1000 + media.samples.nbytes, _SOUND_BYTES)
    return min(1000 + (media.size if isinstance(media, Picture) else len(media)), _SOUND_BYTES)
