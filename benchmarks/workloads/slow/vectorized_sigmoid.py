"""Trains a small network in plain NumPy."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


sigmoid_of_each = np.vectorize(sigmoid)
draw = np.random.default_rng(0)
images, digits = draw.random((2000, 784)), np.eye(10)[draw.integers(10, size=2000)]
first, second = draw.normal(size=(784, 100)) / 28, draw.normal(size=(100, 10)) / 10
for epoch in range(200):
    for start in range(0, len(images), 50):
        x, y = images[start : start + 50], digits[start : start + 50]
        hidden = sigmoid_of_each(x @ first)
        error = sigmoid_of_each(hidden @ second) - y
        first -= 0.01 * x.T @ (error @ second.T * hidden * (1 - hidden)) / 50
        second -= 0.01 * hidden.T @ error / 50
    print(f"epoch {epoch} error {np.square(error).mean():.5f}")
