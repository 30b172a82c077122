"""A training script that starts in about 5 s and steps in about 100 ms, on any machine.

Whatever importing torch leaves of the 5 s is spent computing, as loading data would be, and so no
fork spares it. `--calibrate` prints the --rows and --compute-s that give those times.
"""

import argparse
import time

BEGAN = time.monotonic()

import torch  # noqa: E402
from torch import nn  # noqa: E402

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, default=64)
parser.add_argument("--compute-s", type=float, default=0.0)
parser.add_argument("--calibrate", action="store_true")
options = parser.parse_args()

model = nn.Sequential(
    *(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(512, 10)),
)
optimizer = torch.optim.Adam(model.parameters())
imported = time.monotonic()
# By CPU time, which a shared core's changing speed does not stretch.
until = time.thread_time() + options.compute_s
while time.thread_time() < until:
    sum(range(10_000))
loaded = time.monotonic()

for _ in range(20 if options.calibrate else 10**9):
    images, labels = torch.randn(options.rows, 3, 32, 32), torch.randint(10, (options.rows,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

rows = options.rows * 0.1 / ((time.monotonic() - loaded) / 20)
# Start-up ends with the first step.
compute_s = max(0.0, 5 - 0.1 - (imported - BEGAN))
print(f"--rows {rows:.0f} --compute-s {compute_s:.2f}")
