"""Opens any transformers chat or vision-chat checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

from backend.config.profile import EngineSpec
from backend.errors import SetupError, first_line
from backend.gate.capabilities import Capabilities
from backend.gate.families import Family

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


def open_checkpoint(spec: EngineSpec, family: Family, folder: Path) -> Checkpoint:
    """Load a checkpoint's config, processor and tokenizer, but not its weights."""
    takes_media = bool(family.capabilities.max_pictures or family.capabilities.max_clips)
    with _explained(spec):
        config = transformers.AutoConfig.from_pretrained(folder)
        processor = transformers.AutoProcessor.from_pretrained(folder) if takes_media else None
        tokenizer: Any = processor.tokenizer if processor else transformers.AutoTokenizer.from_pretrained(folder)
    if not (processor or tokenizer).chat_template:
        raise SetupError(f"{spec.model} has no chat template. Name its instruction-tuned checkpoint instead.")

    longest = getattr(config.get_text_config(), "max_position_embeddings", family.capabilities.context_tokens)
    added = [token for token in tokenizer.get_added_vocab() if token[:1] in "<[" and "unused" not in token]
    capabilities = replace(
        family.capabilities,
        model=spec.model,
        context_tokens=min(spec.context or family.capabilities.context_tokens, longest),
        placeholders=tuple(sorted({*family.capabilities.placeholders, *tokenizer.all_special_tokens, *added[:400]})),
        recites_its_prompt=getattr(config.get_text_config(), "hidden_size", _SMALL_WIDTH) < _SMALL_WIDTH,
        max_clips=family.capabilities.max_clips if getattr(config, "audio_config", None) else 0,
    )
    if (folder / "generation_config.json").exists():
        stops = transformers.GenerationConfig.from_pretrained(folder).eos_token_id
    else:
        stops = transformers.GenerationConfig.from_model_config(config).eos_token_id
    stop_tokens = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])} - {None}
    return Checkpoint(folder, config, processor, tokenizer, family, capabilities, stop_tokens)


def load_in_torch(spec: EngineSpec, checkpoint: Checkpoint) -> Any:
    transformers.logging.disable_progress_bar()
    device = _device(spec.device)
    loader = transformers.AutoModelForImageTextToText if checkpoint.processor else transformers.AutoModelForCausalLM
    with _explained(spec):  # half precision is slow on most processors
        model: Any = loader.from_pretrained(checkpoint.folder, dtype=torch.float32 if device.type == "cpu" else "auto")
    return model.to(device).eval()


@contextmanager
def _explained(spec: EngineSpec) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SetupError(
            f"{spec.model} needs torchvision or timm. Install them with `make workstation`, or the project's "
            '"workstation" extra.'
        ) from error
    except ValueError as error:
        reason = first_line(error, 200)
        raise SetupError(f'transformers cannot load {spec.model} ({reason}). Try kind = "vllm".') from error


def can_run_on(device: str) -> bool:
    """Whether torch can compute there. `torch.cuda.is_available` also counts a card that it has no kernels for."""
    try:
        return bool(torch.ones(1, device=device).sum() == 1)
    except (RuntimeError, AssertionError):  # the second is from a build with no CUDA
        return False


def _device(wanted: str) -> torch.device:
    if wanted == "auto":
        return torch.device(next(filter(can_run_on, ("cuda", "mps", "cpu"))))
    if not can_run_on(wanted):
        raise SetupError(
            f'The profile asks for device "{wanted}", but torch cannot use one. Use device = "auto"'
            + (", or get torch's CUDA build with `make workstation`." if wanted == "cuda" else ".")
        )
    return torch.device(wanted)
