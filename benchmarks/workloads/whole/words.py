"""Trains an LSTM to predict the next of 30,000 words."""

import torch
from torch import nn

WORDS, WIDTH, LENGTH, BATCH = 30_000, 128, 35, 12


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.decoder = nn.Linear(WIDTH, WORDS)

    def forward(self, words):
        states, _ = self.lstm(self.dropout(self.embedding(words)))
        return self.decoder(self.dropout(states))


corpus = torch.randint(WORDS, (BATCH, 200_000))
model = LanguageModel()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

for start in range(0, corpus.size(1) - LENGTH, LENGTH):
    words, following = corpus[:, start : start + LENGTH], corpus[:, start + 1 : start + LENGTH + 1]
    loss = nn.functional.cross_entropy(model(words).view(-1, WORDS), following.reshape(-1))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.25)
    optimizer.step()
    print(f"step {start // LENGTH} perplexity {loss.exp().item():.0f}")
