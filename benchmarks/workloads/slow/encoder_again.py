"""Draws many candidates for one prompt."""

import torch
from torch import nn

torch.manual_seed(0)
words = nn.Embedding(5000, 256)
layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).eval()
decoder = nn.TransformerDecoderLayer(256, 4, 1024, batch_first=True).eval()
prompt = torch.randint(5000, (1, 200))
for candidate in range(1500):
    with torch.no_grad():
        meaning = encoder(words(prompt))
        picture = decoder(torch.randn(1, 64, 256), meaning)
    print(f"candidate {candidate} first pixel {picture[0, 0, 0]:.4f}")
