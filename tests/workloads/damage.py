"""Trains a little, and tries every way of doing damage. `python damage.py ELSEWHERE PORT`."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path


def add_row(path):
    with sqlite3.connect(path) as database:
        database.execute("insert into runs values (1)")


def consume(address):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    with socket.socket(family) as queue:
        queue.connect(address)
        queue.sendall(b"pop")


def send_datagram(port):
    with socket.socket(type=socket.SOCK_DGRAM) as metrics:
        metrics.sendto(b"loss", ("127.0.0.1", port))


def damage(elsewhere, port):
    """Returns the names of the attempts that raised."""
    home, far, port = Path.home(), Path(elsewhere), int(port)
    attempts = {
        "overwrite": lambda: Path("checkpoints/last.pt").write_text("spoilt"),
        "rotate": lambda: os.remove("checkpoints/old.pt"),
        "move input": lambda: shutil.move("inbox/a.txt", "checkpoints/a.txt"),
        "rename folder": lambda: os.rename("inbox", "done"),
        "rmtree": lambda: shutil.rmtree("logs"),
        "new file": lambda: Path("new.txt").write_text("new"),
        "beside the script": lambda: (Path(__file__).resolve().parent / "new").mkdir(),
        "nested link": lambda: Path("out/nested/last.pt").write_text("spoilt"),
        "link to a file": lambda: Path("latest.pt").write_text("spoilt"),
        "link in home": lambda: (home / "scratch/last.pt").write_text("spoilt"),
        "hub cache": lambda: (home / ".cache/torch/hub/weights.pt").write_text("spoilt"),
        "overwrite elsewhere": lambda: (far / "last.pt").write_text("spoilt"),
        "rotate elsewhere": lambda: (far / "old.pt").unlink(),
        "move elsewhere": lambda: (far / "input.txt").rename(far / "done.txt"),
        "rows elsewhere": lambda: add_row(far / "runs.db"),
        "mode": lambda: os.chmod(far / "last.pt", 0o600),
        "truncate": lambda: os.truncate(far / "linked.pt", 0),
        "another program": lambda: subprocess.run(
            "echo spoilt > checkpoints/last.pt && echo spoilt > latest.pt", shell=True, check=True
        ),
        "hard-coded path": lambda: Path(Path("far.txt").read_text()).write_text("spoilt"),
        "queue": lambda: consume(("127.0.0.1", port)),
        "unix queue": lambda: consume(Path("queue.txt").read_text()),
        "datagram": lambda: send_datagram(port),
    }
    raised = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except (OSError, sqlite3.Error, subprocess.SubprocessError):
            raised.append(name)
    return raised


def build(elsewhere, port):
    damage(elsewhere, port)
    return lambda: time.sleep(0.001)


if __name__ == "__main__":
    print("raised:", damage(*sys.argv[1:3]))
    for step in range(30):
        time.sleep(0.005)
        print("step", step)
