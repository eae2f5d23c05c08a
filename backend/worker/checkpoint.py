"""Opens any transformers chat or vision-chat checkpoint."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

from backend.admission.capabilities import Capabilities
from backend.admission.families import Family
from backend.config.profile import EngineSpec
from backend.errors import SetupError, first_line


@dataclass(frozen=True)
class Checkpoint:
    model: Any
    processor: Any  # None for a model that reads only text
    tokenizer: Any
    family: Family
    capabilities: Capabilities
    stop_tokens: set[int]
    device: torch.device
    dtype: torch.dtype


def open_checkpoint(spec: EngineSpec, family: Family, folder: Path) -> Checkpoint:
    transformers.logging.disable_progress_bar()
    device = _device(spec.device)
    takes_media = bool(family.capabilities.max_pictures or family.capabilities.max_clips)
    loader = transformers.AutoModelForImageTextToText if takes_media else transformers.AutoModelForCausalLM
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder) if takes_media else None
        tokenizer = processor.tokenizer if processor else transformers.AutoTokenizer.from_pretrained(folder)
        model: Any = loader.from_pretrained(folder, dtype="auto")
    except ImportError as error:
        raise SetupError(
            f"{spec.model} needs torchvision or timm. Install them with `make workstation`, or the project's "
            '"workstation" extra.'
        ) from error
    except ValueError as error:
        reason = first_line(error, 200)
        raise SetupError(f'transformers cannot load {spec.model} ({reason}). Try kind = "vllm".') from error
    if not (processor or tokenizer).chat_template:
        raise SetupError(f"{spec.model} has no chat template. Name its instruction-tuned checkpoint instead.")

    longest = getattr(model.config.get_text_config(), "max_position_embeddings", family.capabilities.context_tokens)
    added = [token for token in tokenizer.get_added_vocab() if token[:1] in "<[" and "unused" not in token]
    capabilities = replace(
        family.capabilities,
        model=spec.model,
        context_tokens=min(spec.context or family.capabilities.context_tokens, longest),
        placeholders=tuple(sorted({*family.capabilities.placeholders, *tokenizer.all_special_tokens, *added[:400]})),
        max_clips=family.capabilities.max_clips if getattr(model.config, "audio_config", None) else 0,
    )
    stops = model.generation_config.eos_token_id
    stop_tokens = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])} - {None}
    # Half precision is slow on most processors.
    dtype = torch.float32 if device.type == "cpu" else model.dtype
    return Checkpoint(model.to(device).eval(), processor, tokenizer, family, capabilities, stop_tokens, device, dtype)


def _device(wanted: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return torch.device(next(name for name, there in present.items() if there))
    if not present[wanted]:
        raise SetupError(f'The profile asks for device "{wanted}", but torch finds none. Use device = "auto".')
    return torch.device(wanted)
