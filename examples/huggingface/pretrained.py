"""Pretrained models with their real weights, on random inputs of a realistic size."""

import torch
from transformers import AutoModel


def load(name):
    try:  # the cached copy first, so that start-up times do not include the network
        return AutoModel.from_pretrained(name, local_files_only=True)
    except OSError:
        return AutoModel.from_pretrained(name)


def text(name, batch_size=1, tokens=64):
    model = load(name)
    ids = torch.randint(model.config.vocab_size, (batch_size, tokens))
    return {"model": model, "inputs": {"input_ids": ids, "attention_mask": torch.ones_like(ids)}}


def image(name, batch_size=1, size=224):
    return {"model": load(name), "inputs": {"pixel_values": torch.randn(batch_size, 3, size, size)}}
