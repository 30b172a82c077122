"""Turns sound into a normalised log spectrogram."""

import numpy as np


def spectrogram(frames=256, width=512):
    sound = np.random.standard_normal((frames, width))
    window = np.hanning(width)

    def step():
        power = np.log1p(np.abs(np.fft.rfft(sound * window)) ** 2)
        return (power - power.mean()) / power.std()

    return {"step": step, "items": frames}
