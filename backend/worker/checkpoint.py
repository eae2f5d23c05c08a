"""Opens any transformers chat checkpoint, which may see or hear."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers

from backend.config.profile import EngineSpec
from backend.errors import SetupError, first_line
from backend.gate.capabilities import Capabilities
from backend.gate.families import Family
from backend.hub.checkpoints import no_chat_template, read_json, untrusted_code
from backend.worker.requests import Prompt

_SMALL_WIDTH = 1024  # a model that is narrower has under about half a billion weights


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: Any
    processor: Any  # None for a model that reads only text
    tokenizer: Any
    family: Family
    capabilities: Capabilities
    stop_tokens: set[int]
    generation: dict[str, Any]  # the settings of its generation_config.json

    def render(self, prompt: Prompt) -> str:
        """Applies its chat template. Thinking is off, as a visitor would wait for it in silence."""
        messages = prompt.messages if self.processor else prompt.as_plain_text()
        options = {"add_generation_prompt": True, "tokenize": False, "enable_thinking": False}
        return str((self.processor or self.tokenizer).apply_chat_template(messages, **options))


def open_checkpoint(spec: EngineSpec, family: Family, folder: Path) -> Checkpoint:
    """Load a checkpoint's config, processor and tokenizer, but not its weights."""
    takes_media = bool(family.capabilities.max_pictures or family.capabilities.max_clips)
    trust = {"trust_remote_code": spec.trust_remote_code}
    with explained(spec):
        config = transformers.AutoConfig.from_pretrained(folder, **trust)
        processor = transformers.AutoProcessor.from_pretrained(folder, **trust) if takes_media else None
        tokenizer: Any = (
            processor.tokenizer if processor else transformers.AutoTokenizer.from_pretrained(folder, **trust)
        )
    if not (processor or tokenizer).chat_template:
        raise no_chat_template(spec.model)
    if (folder / "generation_config.json").exists():
        generation = read_json(folder / "generation_config.json")
    else:
        generation = transformers.GenerationConfig.from_model_config(config).to_diff_dict()
    generation = {key: value for key, value in generation.items() if value is not None}
    checkpoint = Checkpoint(folder, config, processor, tokenizer, family, family.capabilities, set(), generation)

    longest = getattr(config.get_text_config(), "max_position_embeddings", family.capabilities.context_tokens)
    added = [token for token in tokenizer.get_added_vocab() if token[:1] in "<[" and "unused" not in token]
    capabilities = replace(
        family.capabilities,
        model=spec.model,
        context_tokens=min(spec.context or family.capabilities.context_tokens, longest),
        placeholders=tuple(sorted({*family.capabilities.placeholders, *tokenizer.all_special_tokens, *added[:400]})),
        takes_system_prompt=family.capabilities.takes_system_prompt and _takes_a_system_prompt(checkpoint),
        recites_its_prompt=getattr(config.get_text_config(), "hidden_size", _SMALL_WIDTH) < _SMALL_WIDTH,
        max_clips=family.capabilities.max_clips if getattr(config, "audio_config", None) else 0,
    )
    stops = generation.get("eos_token_id")
    stop_tokens = {tokenizer.eos_token_id, _end_of_turn(checkpoint), *(stops if isinstance(stops, list) else [stops])}
    return replace(
        checkpoint, capabilities=capabilities, stop_tokens={each for each in stop_tokens if each is not None}
    )


def _rendered(checkpoint: Checkpoint, *roles: str) -> str:
    messages = [{"role": role, "content": [{"type": "text", "text": f"{role} words"}]} for role in roles]
    try:
        return checkpoint.render(Prompt(messages, [], []))
    except jinja2.TemplateError:
        return ""


def _takes_a_system_prompt(checkpoint: Checkpoint) -> bool:
    """Some templates refuse one, and some drop it."""
    return "system words" in _rendered(checkpoint, "system", "user")


def _end_of_turn(checkpoint: Checkpoint) -> int | None:
    """Returns the added token that ends a reply in its template. A fine-tune's config often lacks it."""
    after = _rendered(checkpoint, "user", "assistant", "user").partition("assistant words")[2].lstrip()
    first = checkpoint.tokenizer.encode(after, add_special_tokens=False)[:1]
    return first[0] if first and first[0] in checkpoint.tokenizer.get_added_vocab().values() else None


def load_in_torch(spec: EngineSpec, folder: Path, loader: Any) -> Any:
    transformers.logging.disable_progress_bar()
    device = device_for(spec.device)
    dtype = torch.float32 if device.type == "cpu" else "auto"  # half precision is slow on most processors
    with explained(spec):
        model: Any = loader.from_pretrained(folder, dtype=dtype, trust_remote_code=spec.trust_remote_code)
    return model.to(device).eval()


def model_class(config: Any, *auto_classes: Any) -> Any:
    """Returns the class that a checkpoint was saved from or, for one with code of its own, an auto class it names."""
    own_code = getattr(config, "auto_map", None) or {}
    named = [each for each in (*auto_classes, transformers.AutoModel) if each.__name__ in own_code]
    saved_as = getattr(transformers, (config.architectures or [""])[0], None)
    return next(filter(None, [*named, saved_as]), auto_classes[0])


@contextmanager
def explained(spec: EngineSpec) -> Iterator[None]:
    """Turns transformers' refusals into sentences for the owner."""
    try:
        yield
    except ImportError as error:
        if not re.search("(?i)torchvision|timm", str(error)):
            raise SetupError(f"{spec.model} needs another package ({first_line(error, 200)}). Install it.") from error
        raise SetupError(
            f"{spec.model} needs torchvision or timm. Install them with `make workstation`, or the project's "
            '"workstation" extra.'
        ) from error
    except (ValueError, OSError, RuntimeError) as error:
        if "trust_remote_code" in str(error):
            raise untrusted_code(spec.model) from error
        raise SetupError(f"transformers cannot load {spec.model} ({first_line(error, 200)}).") from error


def can_run_on(device: str) -> bool:
    """Whether torch can compute there. `torch.cuda.is_available` also counts a card that it has no kernels for."""
    try:
        return bool(torch.ones(1, device=device).sum() == 1)
    except (RuntimeError, AssertionError):  # the second is from a build with no CUDA
        return False


def device_for(wanted: str) -> torch.device:
    if wanted == "auto":
        return torch.device(next(filter(can_run_on, ("cuda", "mps", "cpu"))))
    if not can_run_on(wanted):
        raise SetupError(
            f'The profile asks for device "{wanted}", but torch cannot use one. Use device = "auto"'
            + (", or get torch's CUDA build with `make workstation`." if wanted == "cuda" else ".")
        )
    return torch.device(wanted)
