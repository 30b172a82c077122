"""Continue a few prompts with a language model."""

import tempfile

import torch
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

folder = tempfile.mkdtemp()
config = GPT2Config(vocab_size=2000, n_embd=256, n_layer=3, n_head=4, eos_token_id=None)
GPT2LMHeadModel(config).save_pretrained(folder)

model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
model.eval()
while True:
    prompts = torch.randint(2000, (8, 12))
    outputs = model.generate(prompts, max_new_tokens=20, use_cache=True, pad_token_id=0)
