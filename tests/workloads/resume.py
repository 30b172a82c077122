"""A script that goes on from its checkpoint, and so has nothing to do the second time."""

import time
from pathlib import Path

checkpoint = Path("resume.ckpt")
for step in range(int(checkpoint.read_text()) if checkpoint.exists() else 0, 10):
    time.sleep(0.05)
    checkpoint.write_text(str(step + 1))
