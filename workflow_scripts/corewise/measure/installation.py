"""Asks an interpreter for its version and its packages."""

import functools
import json
import os
import subprocess

from corewise.changes import SETTINGS
from corewise.measure.program import WORKER
from corewise.records.work import Installation

OLDEST_PYTHON = [3, 9]


@functools.cache
def read_installation(executable: str, pythonpath: str | None) -> Installation:
    """Raises ValueError, with the cause, for a program that cannot be a worker."""
    env = {**os.environ, "PYTHONPATH": pythonpath or ""}
    try:
        done = subprocess.run(
            [executable, str(WORKER / "interpreter.py")],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
        numbers, version, distributions = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError):
        raise ValueError("does not run as Python 3.9 or newer") from None
    if numbers < OLDEST_PYTHON:
        raise ValueError(f"is Python {version.split()[0]}, and workers need 3.9 or newer")
    return Installation(version, distributions)


def packages_for_settings(installation: Installation) -> dict[str, dict[str, str]]:
    """See `Interpreter.packages`."""
    # A package may come in several builds, such as onnxruntime_gpu.
    versions = {name.removesuffix("_gpu"): one for name, one in installation.distributions.items()}
    return {
        f"{setting.name}={value}": {name: versions.get(name, "") for name in needed}
        for setting in SETTINGS.values()
        if isinstance(setting.values, tuple)
        for value in setting.values
        if value != setting.default and (needed := setting.packages(value))
    }
