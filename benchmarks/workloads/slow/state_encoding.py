"""Train a policy on a card game's states, which are lists of numbers."""

import random

import torch
from torch import nn

games = [[[random.random() for _ in range(12)] for _ in range(7)] for _ in range(5000)]
policy = nn.Sequential(nn.Flatten(), nn.Linear(7 * 12, 256), nn.ReLU(), nn.Linear(256, 10))
optimizer = torch.optim.Adam(policy.parameters())


def encode(states):
    encoded = torch.zeros(len(states), 7, 12)
    for row, state in enumerate(states):
        for slot, card in enumerate(state):
            for place, value in enumerate(card):
                encoded[row, slot, place] = value
    return encoded


while True:
    x = encode(random.sample(games, 64))
    optimizer.zero_grad()
    nn.functional.cross_entropy(policy(x), torch.randint(10, (64,))).backward()
    optimizer.step()
