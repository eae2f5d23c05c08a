"""The gate for speech to text."""

from dataclasses import replace

from backend.errors import BadInput, Incompatible
from backend.gate.capabilities import CapabilitiesByEngine
from backend.gate.jobs import ListenJob
from backend.gate.text import defuse, estimate_tokens
from backend.media.audio import LISTEN_RATE
from backend.media.clip import Chunk, Clip
from backend.media.output import to_wav

_PROMPT_TOKENS = 216  # about half of what Whisper holds


def route_listening(loaded: CapabilitiesByEngine, language: str | None) -> str:
    if not loaded:
        raise Incompatible("This booth cannot listen. Type instead.", advice='Add an engine with role "listen".')
    for name, capabilities in loaded.items():
        if not language or not capabilities.languages or language in capabilities.languages:
            return name
    raise BadInput(f'No loaded model hears the language "{language}". Leave it on automatic.', param="language")


def admit_listening(clip: Clip, job: ListenJob, loaded: CapabilitiesByEngine) -> list[tuple[Chunk, ListenJob]]:
    """`job` says how to listen, and is repeated for each piece of the clip."""
    capabilities = loaded[job.engine]
    pieces = clip.timed_chunks(capabilities.longest_clip_seconds, capabilities.shortest_clip_seconds)
    return [(piece, replace(job, wav=to_wav(piece.samples, LISTEN_RATE))) for piece in pieces]


def admit_prompt(prompt: str) -> tuple[str, list[str]]:
    """As much of its end as Whisper takes, and a note if that is not all."""
    whole = " ".join(defuse(prompt, ()).split())
    kept = whole[-6 * _PROMPT_TOKENS :]
    while estimate_tokens(kept) > _PROMPT_TOKENS:
        kept = kept[10:]
    return kept, [] if kept == whole else [f"Only the last {len(kept)} characters of the prompt were used."]
