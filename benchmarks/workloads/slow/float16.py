"""Score prompts with a model whose weights were published in half precision."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()

dtype = torch.float16
block = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = nn.Sequential(
    nn.Embedding(2000, 256), nn.TransformerEncoder(block, 2), nn.Linear(256, 2000)
)
model = model.to(dtype).eval()

for step in range(1, args.steps + 1):
    prompt = torch.randint(2000, (1, 128))
    with torch.inference_mode():
        token = model(prompt)[0, -1].argmax()
    print(f"step {step}", flush=True)
