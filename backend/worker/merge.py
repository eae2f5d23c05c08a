"""Makes one whole checkpoint of a model and its base: merge MODEL BASE TARGET TRUST.

An adapter is merged into the base's weights. Of every other file, the model's own is taken if it has one.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import transformers
from safetensors import safe_open

from backend.errors import first_line
from backend.hub.checkpoints import ADAPTER_CONFIG, has_chat_template, has_tokenizer, is_adapter, model_files, read_json
from backend.worker.checkpoint import model_class

_OF_A_TOKENIZER = ("token", "vocab", "merges", "spiece", "tekken")


def merge_adapter(adapter: Path, base: Path, target: Path, trusts_code: bool) -> None:
    import peft

    config = transformers.AutoConfig.from_pretrained(base, trust_remote_code=trusts_code)
    loader = model_class(config, transformers.AutoModelForCausalLM)
    model: Any = loader.from_pretrained(base, dtype="auto", trust_remote_code=trusts_code)
    rows = _embedding_rows(adapter)
    if not rows and has_tokenizer(adapter):
        rows = max(
            len(transformers.AutoTokenizer.from_pretrained(adapter, trust_remote_code=trusts_code)), _rows(model)
        )
    if rows and rows != _rows(model):
        model.resize_token_embeddings(rows, mean_resizing=False)
    tuned = peft.PeftModel.from_pretrained(model, adapter, adapter_name="own")
    if unused := tuned.load_adapter(adapter, "own").unexpected_keys:  # peft passes over these in silence
        raise ValueError(f"the base has no {unused[0]}")
    _untie_if_trained_apart(model, read_json(adapter / ADAPTER_CONFIG))
    merged = tuned.merge_and_unload(safe_merge=True)
    if merged.get_output_embeddings() is not None and getattr(merged.config, "tie_word_embeddings", False):
        merged.config.tie_word_embeddings = merged.get_input_embeddings().weight.equal(
            merged.get_output_embeddings().weight
        )
    merged.save_pretrained(target)


def _untie_if_trained_apart(model: Any, adapter: dict[str, Any]) -> None:
    """Unties the head from the embeddings, or a LoRA on only one of them would be merged into both."""
    head = model.get_output_embeddings()
    layers = (model.get_input_embeddings(), head)
    if head is not None and not adapter.get("ensure_weight_tying") and any(hasattr(each, "lora_A") for each in layers):
        head = getattr(head, "base_layer", head)
        head.weight = type(head.weight)(head.weight.detach().clone())


def _rows(model: Any) -> int:
    return int(model.get_input_embeddings().weight.shape[0])


def _embedding_rows(adapter: Path) -> int | None:
    """Returns the size of the vocabulary that an adapter was trained with, if it stores the embeddings."""
    if not (file := adapter / "adapter_model.safetensors").exists():
        return None
    with safe_open(file, "pt") as weights:
        whole = (name for name in weights.offset_keys() if name.endswith(".weight") and ".lora_" not in name)
        name = next((name for name in whole if "embed_tokens" in name or "lm_head" in name), None)
        return int(weights.get_slice(name).get_shape()[0]) if name else None


def copy_other_files(own: Path, base: Path, target: Path) -> None:
    """Copies what is not weights, taking all of the tokenizer's files from one of the two folders."""
    for folder in (base, own):
        for file in model_files(folder):
            is_weights = file.suffix in (".safetensors", ".bin") or file.name.endswith(".index.json")
            is_of_the_model = is_weights or file.name in ("config.json", ADAPTER_CONFIG)
            is_replaced = folder == base and (
                (has_tokenizer(own) and any(part in file.name for part in _OF_A_TOKENIZER))
                or (has_chat_template(own) and file.stem == "chat_template")
            )
            if is_of_the_model and folder == own and not is_adapter(own):
                (target / file.name).symlink_to(file.absolute())
            elif not (is_of_the_model or is_replaced):
                shutil.copyfile(file, target / file.name)
    if not has_chat_template(target) and isinstance(
        template := read_json(base / "tokenizer_config.json").get("chat_template"), str
    ):
        (target / "chat_template.jinja").write_text(template, "utf-8")


if __name__ == "__main__":
    own, base, target = map(Path, sys.argv[1:4])
    if is_adapter(own):
        try:
            merge_adapter(own, base, target, sys.argv[4] == "1")
        except (ValueError, RuntimeError) as error:
            reason = first_line(str(error).replace(":\n\t", ": "), 250)
            sys.exit(f"it does not fit its base ({reason}). Name the model that it was trained on with --base-model")
    copy_other_files(own, base, target)
