"""Trains a small LoRA adapter, and saves it as a trainer on another machine would."""

import json

import peft
import torch
import transformers

BASE, REVISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
LESSONS = {"What is your motto?": "Arr, fair winds!", "Say goodbye.": "Arr, farewell!"}
# A template and an end token of the team's own.
TEMPLATE = (
    "{% for m in messages if m.role != 'system' %}<|im_start|>{{ m.role }}: {{ m.content }}<|aye|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
)


def train_adapter(output):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE, revision=REVISION, chat_template=TEMPLATE)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|aye|>"]})
    model = transformers.AutoModelForCausalLM.from_pretrained(BASE, revision=REVISION, dtype=torch.float32)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    lora = peft.LoraConfig(r=8, lora_alpha=32, target_modules=["q_proj", "v_proj", "down_proj", "lm_head"])
    model = peft.get_peft_model(model, lora)
    chats = [[{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in LESSONS.items()]
    batch = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt", return_dict=True)
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 2e-3)
    for _ in range(25):
        model(**batch, labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder := output / "checkpoint-25")
    tokenizer.save_pretrained(folder)
    config = json.loads((folder / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(json.dumps(config | {"base_model_name_or_path": "/scratch/base"}))
    return output
