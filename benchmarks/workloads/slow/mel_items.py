"""Train on the spectrograms of sound clips."""

import functools

import numpy as np
import torch
from scipy import signal
from torch import nn

CLIPS = np.random.default_rng(0).standard_normal((16, 88_200)).astype("float32")


def spectrogram(number):
    wave = signal.resample_poly(CLIPS[number], 160, 441)
    return np.log(signal.spectrogram(wave, nperseg=256)[2] + 1e-6).astype("float32")


kept_spectrogram = functools.cache(spectrogram)


class Clips(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        features = spectrogram(index % 16)
        return torch.from_numpy(features[:, :64]), index % 4


model = nn.Sequential(nn.Conv1d(129, 32, 5), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 60, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
while True:
    for x, y in torch.utils.data.DataLoader(Clips(), batch_size=16, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
