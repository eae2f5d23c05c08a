"""The top of the page: the mark, and how each model is doing."""

from dataclasses import asdict
from urllib.parse import urlsplit

import segno

from backend.admission.capabilities import Loaded, Task
from backend.booth import Booth
from backend.config.profile import ROLE_LABELS
from backend.media.data_urls import to_base64
from backend.media.output import wav_header
from ui.panel import panel
from ui.streams import Json, visitor_of

_MODES: dict[Task | None, str] = {Task.CLONE: "clone", Task.PRESET: "preset", Task.DESIGN: "design"}


def header(booth: Booth, join_at: str | None) -> None:
    settings = booth.settings

    async def status(data: Json) -> Json:
        engines = [
            {
                "name": engine.name,
                "job": ROLE_LABELS[engine.spec.role],
                "model": engine.model,
                "note": engine.note,
                "state": engine.status.state,
                "detail": engine.status.detail,
                "progress": engine.status.progress,
            }
            for engine in booth.fleet.engines.values()
        ]
        voices = [asdict(voice) for voice in await booth.voice_choices(visitor_of(data))]
        return {"engines": engines, "voices": voices, "modes": _modes(booth.fleet.loaded("speak"))}

    async def erase(data: Json) -> None:
        await booth.erase(visitor_of(data))

    async def join(data: Json) -> Json:
        """A page that was opened under a real name knows the address better than the server does."""
        opened_at = str(data["address"])[:500]
        is_local = urlsplit(opened_at).hostname in ("localhost", "127.0.0.1", "::1")
        address = join_at if is_local else opened_at
        code = segno.make(address, micro=False).svg_data_uri(scale=8, light="white") if address else None
        problem = "Phones can type here, but browsers give them no microphone at this address."
        problem = problem if address else "This booth is open on this machine only."
        return {"address": address, "code": code, "problem": None if str(address).startswith("https") else problem}

    limits = {
        "uploadMb": settings.max_upload_mb,
        "clipSeconds": settings.max_clip_seconds,
        "pictures": settings.max_pictures,
        "wavHeader": to_base64(wav_header(0)),
    }
    panel("header", [status, erase, join], showcase=booth.showcase, limits=limits)


def _modes(loaded: Loaded) -> Json:
    """The kinds of voice that some engine can do. A job goes to the first that can, so that one is described."""
    modes: Json = {}
    for capabilities in loaded.values():
        resemblance = "You get a resemblance, not a faithful copy. " if capabilities.resemblance_only else ""
        mode = {"resemblance": capabilities.resemblance_only, "about": resemblance + capabilities.note, "styled": False}
        modes.setdefault(_MODES.get(capabilities.task, ""), mode)["styled"] |= capabilities.takes_instructions
    return modes
