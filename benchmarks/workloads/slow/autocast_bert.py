"""Classify sentences with a small BERT, in mixed precision."""

import torch
from transformers import BertConfig, BertForSequenceClassification

config = BertConfig(
    hidden_size=256, num_hidden_layers=2, num_attention_heads=4, intermediate_size=1024
)
model = BertForSequenceClassification(config).eval()

with torch.autocast(device_type="cpu", dtype=torch.bfloat16), torch.no_grad():
    for _ in range(1_000_000):
        tokens = torch.randint(1000, 30_000, (4, 64))
        labels = model(tokens).logits.argmax(1)
