"""Each family's real architecture, tiny and with random weights: tiny_checkpoints.py FOLDER NAME...

They talk nonsense, but they take media through the same code as the real ones. It needs torchvision and timm.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

LLAMA, LLAMA_REVISION = "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"
WHISPER, WHISPER_REVISION = "openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
WIDTH = 64
TOWER = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_attention_heads": 2, "num_hidden_layers": 1}
# As strict as Gemma 3's own: after any system prompt the user starts, and the two sides take turns.
TEMPLATE = """
{%- for message in messages -%}
  {%- set turn = loop.index0 - (messages[0].role == "system") -%}
  {%- if turn >= 0 and message.role != ["user", "assistant"][turn % 2] -%}
    {{ raise_exception("Roles must alternate") }}
  {%- endif -%}
  {{ "<|im_start|>" + message.role + "\\n" }}
  {%- if message['content'] is string -%}{{ message['content'] }}{%- else -%}
    {%- for part in message['content'] -%}{{ MEDIA.get(part.type) or part.text }}{%- endfor -%}
  {%- endif -%}
  {{ "<|im_end|>\\n" }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ "<|im_start|>assistant\\n" }}{%- endif -%}
"""


def template(**media):
    return TEMPLATE.replace("MEDIA", json.dumps(media))


def tokenizer_with(**roles):
    """Special tokens go last and in this order, because Gemma 3n embeds them by their offset."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(LLAMA, revision=LLAMA_REVISION)
    tokenizer.add_tokens(["\n" * count for count in range(1, 5)])  # vLLM looks these up by their text
    tokenizer.add_tokens(list(roles.values()), special_tokens=True)
    tokenizer._set_model_specific_special_tokens({f"{role}_token": token for role, token in roles.items()})
    return tokenizer, {f"{role}_token_id": tokenizer.convert_tokens_to_ids(token) for role, token in roles.items()}


def decoder(vocabulary, layers=2, **more):
    return TOWER | {
        "vocab_size": vocabulary,
        "num_hidden_layers": layers,
        "layer_types": ["sliding_attention", "full_attention"] * (layers // 2),
        "num_key_value_heads": 1,
        "head_dim": WIDTH // 2,
        "sliding_window": 512,
        "max_position_embeddings": 8192,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "pad_token_id": 2,
        **more,
    }


def gemma3(folder):
    tokenizer, ids = tokenizer_with(boi="<start_of_image>", eoi="<end_of_image>", image="<image_soft_token>")
    config = transformers.Gemma3Config(
        text_config=decoder(len(tokenizer)),
        vision_config=TOWER | {"image_size": 224, "patch_size": 14, "vision_use_head": False},
        **{name.replace("_id", "_index"): value for name, value in ids.items()},
    )
    model = transformers.Gemma3ForConditionalGeneration(config)
    model.model.multi_modal_projector.mm_input_projection_weight.data.normal_(std=0.02)  # it starts as zeros
    model.save_pretrained(folder)
    pictures = transformers.Gemma3ImageProcessor()
    transformers.Gemma3Processor(pictures, tokenizer, template(image="<start_of_image>")).save_pretrained(folder)
    # vLLM wants the names of the published checkpoints.
    weights = load_file(folder / "model.safetensors").items()
    published = {name.replace("tower.", "tower.vision_model."): weight.clone() for name, weight in weights}
    save_file(published, folder / "model.safetensors", {"format": "pt"})


def gemma3n(folder):
    tokenizer, ids = tokenizer_with(
        boi="<start_of_image>",
        boa="<start_of_audio>",
        eoi="<end_of_image>",
        image="<image_soft_token>",
        eoa="<end_of_audio>",
        audio="<audio_soft_token>",
    )
    own = {"vocab_size_per_layer_input": ids["eoi_token_id"], "hidden_size_per_layer_input": 16, "laurel_rank": 8}
    config = transformers.Gemma3nConfig(
        text_config=decoder(len(tokenizer), 4, num_kv_shared_layers=2, activation_sparsity_pattern=[0.0] * 4, **own),
        vision_config={
            "vocab_offset": ids["eoi_token_id"],
            "vocab_size": 2,
            "model_args": {"channel_multiplier": 0.125},
        },
        audio_config={"vocab_offset": ids["eoa_token_id"], "vocab_size": 2, "hidden_size": WIDTH}
        | {"conf_num_attention_heads": 2, "conf_num_hidden_layers": 1},
        **ids,
    )
    transformers.Gemma3nForConditionalGeneration(config).save_pretrained(folder)
    transformers.Gemma3nProcessor(
        transformers.Gemma3nAudioFeatureExtractor(),
        transformers.SiglipImageProcessor(size={"height": 768, "width": 768}),
        tokenizer,
        chat_template=template(image="<image_soft_token>", audio="<audio_soft_token>"),
    ).save_pretrained(folder)


def gemma4_config(vocabulary, **ids):
    own = {"vocab_size_per_layer_input": vocabulary, "hidden_size_per_layer_input": 16, "global_head_dim": WIDTH}
    ears = {"hidden_size": WIDTH, "output_proj_dims": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    return transformers.Gemma4Config(
        text_config=decoder(vocabulary, **own),
        vision_config=TOWER | {"num_key_value_heads": 2, "head_dim": WIDTH // 2, "default_output_length": 280},
        audio_config=ears,
        **ids,
    )


def gemma4(folder):
    tokenizer, ids = tokenizer_with(
        boi="<|image>", eoi="<image|>", image="<|image|>", boa="<|audio>", eoa="<audio|>", audio="<|audio|>"
    )
    processor = transformers.Gemma4Processor(
        transformers.Gemma4AudioFeatureExtractor(),
        transformers.Gemma4ImageProcessor(),
        tokenizer,
        transformers.Gemma4VideoProcessor(),
        chat_template=template(image="<|image|>", audio="<|audio|>"),
    )
    ids |= {"video_token_id": processor.video_token_id, "eoa_token_index": ids["eoa_token_id"]}
    del ids["eoa_token_id"]
    config = gemma4_config(len(tokenizer), **ids)
    transformers.Gemma4ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def ultravox_bridge(ears_width):
    """The config and the weights of the projector between Whisper's encoder and the backbone."""
    stack, bridge = 8, 256
    heard = stack * ears_width
    config = {"architectures": ["UltravoxModel"], "model_type": "ultravox", "projector_ln_mid": True}
    shapes = {"ln_pre": [heard], "linear_1": [bridge, heard], "ln_mid": [bridge // 2], "linear_2": [WIDTH, bridge // 2]}
    weights = {f"multi_modal_projector.{name}.weight": torch.randn(shape) / 50 for name, shape in shapes.items()}
    return config | {"hidden_size": bridge, "stack_factor": stack}, weights


def ultravox_on(backbone, folder):
    """As in the real ones, <|audio|> is in the tokenizer but past the end of the backbone's embedding table."""
    text = transformers.AutoConfig.from_pretrained(backbone).get_text_config()
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    tokenizer.add_tokens(["<|audio|>"], special_tokens=True)
    tokenizer.chat_template = template(audio="<|audio|>")
    tokenizer.save_pretrained(folder)
    # A folder, because the config has no place for a revision.
    whisper = snapshot_download(WHISPER, revision=WHISPER_REVISION, allow_patterns=["*.json", "*.safetensors"])
    config, weights = ultravox_bridge(transformers.AutoConfig.from_pretrained(whisper).d_model)
    config |= {
        "audio_model_id": whisper,
        "text_model_id": str(backbone),
        "audio_token_index": tokenizer.convert_tokens_to_ids("<|audio|>"),
        "vocab_size": text.vocab_size,
    }
    (folder / "config.json").write_text(json.dumps(config))
    processor = {"processor_class": "StandInProcessor", "auto_map": {"AutoProcessor": "processor.StandInProcessor"}}
    (folder / "processor_config.json").write_text(json.dumps(processor))
    shutil.copy(Path(__file__).with_name("ultravox_processor.py"), folder / "processor.py")
    save_file(weights, folder / "model.safetensors")


def llama_backbone(folder, model_class, **more):
    tokenizer = transformers.AutoTokenizer.from_pretrained(LLAMA, revision=LLAMA_REVISION)
    settings = decoder(len(tokenizer), **more)
    del settings["layer_types"], settings["sliding_window"]
    model_class(model_class.config_class(**settings)).save_pretrained(folder / "backbone")
    tokenizer.save_pretrained(folder / "backbone")
    return folder / "backbone"


def ultravox(folder):
    ultravox_on(llama_backbone(folder, transformers.LlamaForCausalLM), folder)


def ultravox_gemma3(folder):
    gemma3(folder / "backbone")
    ultravox_on(folder / "backbone", folder)


def ultravox_llama4(folder):
    experts = {"num_local_experts": 2, "intermediate_size_mlp": 2 * WIDTH}
    ultravox_on(llama_backbone(folder, transformers.Llama4ForCausalLM, **experts), folder)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        torch.manual_seed(0)
        globals()[name](Path(sys.argv[1], name).absolute())
