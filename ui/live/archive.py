"""A conversation as a visitor downloads it: one page, beside its sound and its pictures."""

import io
import zipfile
from collections.abc import Mapping

from backend.media.audio import LISTEN_RATE
from backend.media.clip import Clip
from backend.media.output import to_wav, wav_header
from backend.media.pictures import Picture
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question
from backend.sessions.media import Media
from ui.rendering import render


def as_zip(conversation: Conversation, media: Mapping[str, Media | None], title: str) -> bytes:
    """A file that the booth no longer holds has no name, and the page says that it is missing."""
    files: dict[str, bytes] = {}

    def stored(suffix: str, data: bytes) -> str:
        files[name := f"{len(files) + 1:03}.{suffix}"] = data
        return name

    def named(media_id: str) -> str:
        if isinstance(found := media.get(media_id), Picture):
            return stored("jpg", found.jpeg)
        return stored("wav", to_wav(found.samples, LISTEN_RATE)) if isinstance(found, Clip) else ""

    parts = [("", "", [named(conversation.subject)])] if conversation.subject else []
    for item in conversation.items:
        if isinstance(item, Question):
            ids = filter(None, (*item.picture_ids, item.clip_id, item.earlier_clip_id))
            parts.append(("You", "\n".join(filter(None, [item.text, item.transcript])), list(map(named, ids))))
            continue
        names = [named(item.listened.clip_id)] if item.listened else []
        if item.sound:
            pcm = b"".join(item.sound)
            names.append(stored("wav", wav_header(len(pcm)) + pcm) if all(item.sound) else "")
        about = [*(f"Source: {each}" for each in item.sources), *item.notes, item.error.message if item.error else ""]
        parts.append((item.label or title, "\n".join(filter(None, [item.text.strip(), *about])), names))
    files["conversation.html"] = render("archive", title=title, parts=parts).encode(errors="replace")
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
