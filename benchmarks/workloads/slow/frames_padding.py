"""Labels short sentences with a pretrained encoder."""

import random

import torch
from transformers import AutoModel, AutoTokenizer

random.seed(0)
WORDS = ["the", "team", "found", "a", "slow", "film", "very", "good", "bad", "near", "river"]
sentences = [" ".join(random.choices(WORDS, k=random.randint(6, 30))) for _ in range(1200)]

tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
frames = torch.randn(384, 20, generator=torch.Generator().manual_seed(0))
with torch.no_grad():
    for start in range(0, len(sentences), 8):
        batch = sentences[start : start + 8]
        tokens = tokenizer(batch, padding="max_length", max_length=256, return_tensors="pt")
        scores = model(**tokens).last_hidden_state[:, 0] @ frames
        print(start, scores.argmax(1).tolist())
