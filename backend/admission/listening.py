"""The gate for speech to text."""

from backend.admission.capabilities import Loaded
from backend.admission.jobs import ListenJob
from backend.errors import BadInput, Incompatible
from backend.media.audio import LISTEN_RATE
from backend.media.clip import Clip
from backend.media.output import to_wav


def route_listening(loaded: Loaded, language: str | None) -> str:
    if not loaded:
        raise Incompatible("This booth cannot listen. Type instead.", advice='Add an engine with role "listen".')
    for name, capabilities in loaded.items():
        if not language or not capabilities.languages or language in capabilities.languages:
            return name
    raise BadInput(f'No loaded model hears the language "{language}". Leave it on automatic.', param="language")


def admit_listening(clip: Clip, engine: str, loaded: Loaded, language: str | None) -> list[ListenJob]:
    capabilities = loaded[engine]
    pieces = clip.pieces(capabilities.longest_clip_seconds, capabilities.shortest_clip_seconds)
    return [ListenJob(engine, to_wav(piece, LISTEN_RATE), language) for piece in pieces]
