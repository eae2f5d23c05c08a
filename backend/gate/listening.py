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


def route_listening(loaded: CapabilitiesByEngine, language: str | None, has_prompt: bool = False) -> str:
    """Picks the first listener that has the language and, if any does, takes a prompt."""
    if not loaded:
        raise Incompatible("This booth cannot listen. Type instead.", advice='Add an engine with role "listen".')
    able = [name for name, each in loaded.items() if not language or not each.languages or language in each.languages]
    if not able:
        raise BadInput(f'No loaded model hears the language "{language}". Leave it on automatic.', param="language")
    return next((name for name in able if has_prompt and loaded[name].takes_hints), able[0])


def admit_listening(clip: Clip, job: ListenJob, loaded: CapabilitiesByEngine) -> list[tuple[Chunk, ListenJob]]:
    """Split a clip into chunks that the engine can take, and make a copy of `job` for each."""
    capabilities = loaded[job.engine]
    chunks = clip.timed_chunks(capabilities.longest_clip_seconds, capabilities.shortest_clip_seconds)
    return [(chunk, replace(job, wav=to_wav(chunk.samples, LISTEN_RATE))) for chunk in chunks]


def admit_prompt(prompt: str) -> tuple[str, list[str]]:
    """Keep as much of the prompt's end as Whisper takes. Return it, with a note if it was truncated."""
    whole = " ".join(defuse(prompt, ()).split())
    kept = whole[-6 * _PROMPT_TOKENS :]
    while estimate_tokens(kept) > _PROMPT_TOKENS:
        kept = kept[10:]
    return kept, [] if kept == whole else [f"Only the last {len(kept)} characters of the prompt were used."]
