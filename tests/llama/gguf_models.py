"""GGUF models for the tests, made by llama.cpp's converter: python -m tests.llama.gguf_models CONVERTER FOLDER NAME.

SmolVLM and SmolLM2 have their real weights. Gemma 4 and Ultravox have their real architectures, tiny and random.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from backend.config.profile import load_profile
from backend.hub.files import fetch_checkpoint
from tests.vllm.tiny_checkpoints import gemma4_config, llama_backbone, ultravox_bridge

GEMMA_4_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ '<|turn>' + m.role + '\\n' + m.content + '<turn|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|turn>model\\n' }}{% endif %}"
)


def smolvlm(folder):
    spec = load_profile("cpu").engines["smolvlm"]
    for file in fetch_checkpoint(spec.model, lambda *_: None, spec.revision).iterdir():
        (folder / file.name).symlink_to(file)
    # One tile a picture, because each takes the tests' slow build ten seconds.
    options = json.loads((file := folder / "preprocessor_config.json").read_bytes())
    file.unlink()
    file.write_text(json.dumps(options | {"size": {"longest_edge": 512}}))
    return folder, folder


def smollm2(_):
    spec = load_profile("cpu").engines["smollm"]
    return fetch_checkpoint(spec.model, lambda *_: None, spec.revision), None


def gemma4(folder):
    """The converter takes only a tokenizer of Gemma's kind, which falls back to bytes."""
    special = "<pad> <bos> <eos> <unk> <|turn> <turn|> <|image> <image|> <|audio> <audio|> <|image|> <|audio|>".split()
    pieces = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *map(chr, range(33, 127)), "▁", "\n", "▁t"]
    vocabulary = {piece: at for at, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("▁", "t")], unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(special)
    roles = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>", "unk_token": "<unk>"}
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=GEMMA_4_TEMPLATE, **roles)
    wrapped.save_pretrained(folder)
    model = transformers.Gemma4ForConditionalGeneration(gemma4_config(len(pieces)))
    # A random model would write stray bytes, and llama-server fails a reply that is not UTF-8.
    model.get_input_embeddings().weight.data[: len(special) + 256] *= 0
    model.get_input_embeddings().weight.data *= 50
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.0] * 3, "image_std": [1.0] * 3}))
    return folder, folder


def ultravox(folder):
    """As the published v0.5 checkpoints are, with Whisper's encoder inside."""
    backbone = llama_backbone(folder, transformers.LlamaForCausalLM)
    # As wide as the real one: at whisper-tiny's width, llama.cpp miscounts a clip's tokens and aborts.
    shape = {"d_model": 1280, "encoder_attention_heads": 20, "encoder_layers": 3, "encoder_ffn_dim": 64}
    ears = WhisperEncoder(transformers.WhisperConfig(**shape, num_mel_bins=128))
    config, weights = ultravox_bridge(ears.config.d_model)
    weights |= {f"audio_tower.{name}": weight for name, weight in ears.state_dict().items()}
    save_file(weights, folder / "model.safetensors")
    text = json.loads((backbone / "config.json").read_bytes())
    parts = {"audio_config": ears.config.to_dict(), "text_config": {"hidden_size": text["hidden_size"]}}
    (folder / "config.json").write_text(json.dumps(config | parts))
    return backbone, folder


def convert(converter, checkpoint, target, *flags):
    sys.argv[1:] = [str(checkpoint), "--outtype", "q8_0", "--outfile", str(target), *flags]
    runpy.run_path(str(converter / "convert_hf_to_gguf.py"), run_name="__main__")


def keep_one_audio_layer(file):
    """The converter needs three of Ultravox's, and each takes the tests' slow build seconds for every clip."""
    import gguf

    field = gguf.GGUFReader(file, "r+").get_field("clip.audio.block_count")
    field.parts[field.data[0]][0] = 1


if __name__ == "__main__":
    converter, target, name = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    sys.path[:0] = [str(converter), str(converter / "gguf-py")]
    make = {each.__name__: each for each in (smolvlm, smollm2, gemma4, ultravox)}[name]
    torch.manual_seed(0)
    (folder := target / name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        model, encoder = make(Path(scratch))
        convert(converter, model, folder / "model.gguf")
        if encoder:
            convert(converter, encoder, folder / "mmproj.gguf", "--mmproj")
    if make is ultravox:
        keep_one_audio_layer(folder / "mmproj.gguf")
