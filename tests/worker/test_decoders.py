"""Each architecture of the table gives the logits of transformers, on tiny random checkpoints."""

import pytest
import torch
import transformers

from backend.hub.decoders import DECODERS, is_served
from backend.worker.graph import Weights
from backend.worker.llama import Llama, Span

pytestmark = pytest.mark.smoke

YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 64}
GRANITE = {"embedding_multiplier": 12, "attention_multiplier": 0.05, "residual_multiplier": 0.22, "logits_scaling": 8}
CASES = [
    ("llama", {"attention_bias": True, "mlp_bias": True}),
    ("granite", GRANITE | {"tie_word_embeddings": True}),
    ("smollm3", {"no_rope_layer_interval": 2}),
    ("mistral", {"sliding_window": 9}),
    ("mistral", {"sliding_window": None, "head_dim": 48}),
    ("ministral", {"sliding_window": 9, "head_dim": 32, "layer_types": ["full_attention", "sliding_attention"]}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
    ("qwen2", {"rope_parameters": YARN}),
    ("qwen3", {"head_dim": 16}),
]


def test_every_architecture_has_a_case():
    assert {model_type for model_type, _ in CASES} == set(DECODERS)


@pytest.mark.parametrize(("model_type", "settings"), CASES)
@torch.inference_mode()
def test_a_prefill_and_its_decodes_give_the_logits_of_transformers(tmp_path, model_type, settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
    tokens = {"vocab_size": 300, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(
        model_type, num_hidden_layers=2, max_position_embeddings=256, **sizes, **tokens, **settings
    )
    stock = transformers.AutoModelForCausalLM.from_config(config).eval()
    for weight in stock.parameters():
        weight.add_(0.1 * torch.randn_like(weight))  # so that no bias is zero, and no norm is one
    stock.save_pretrained(tmp_path)
    text = torch.randint(3, 300, (40,)).tolist()
    expected = stock(torch.tensor([text])).logits[0]
    assert is_served(config)
    ours = Llama(Weights(tmp_path), config, int8=False, slots=1, context=64)
    for start, end in ((0, 21), (21, 37), (37, 38), (38, 39)):
        (logits,) = ours.forward([Span(ours.embed(text[start:end]), 0, start)])
        torch.testing.assert_close(torch.from_numpy(logits), expected[end - 1], atol=1e-3, rtol=1e-3)
