"""Fine-tune a small transformer, tidying memory as it goes."""

import argparse
import gc

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()

block = nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True)
model = nn.Sequential(
    nn.Embedding(1000, 128), nn.TransformerEncoder(block, 2), nn.Flatten(), nn.Linear(64 * 128, 4)
)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

for step in range(1, args.steps + 1):
    x, y = torch.randint(1000, (16, 64)), torch.randint(4, (16,))
    loss = nn.functional.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    gc.collect()
    print(f"step {step}", flush=True)
