"""Forecast the next value of many short series."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=1_000_000)
args = parser.parse_args()

rnn, head = nn.LSTM(1, 64, batch_first=True).eval(), nn.Linear(64, 1).eval()


@torch.inference_mode()
def forecast(series):
    return head(rnn(series)[0][:, -1])


for step in range(1, args.steps + 1):
    chunk = torch.randn(128, 24, 1)
    result = torch.cat([forecast(one[None]) for one in chunk])
    print(f"step {step}", flush=True)
