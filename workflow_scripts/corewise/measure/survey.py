"""Learns what planning needs about an interpreter and a workload, by starting them once."""

import contextlib
import functools
import json
import os
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path

from corewise.measure import downloads, failures
from corewise.measure.function_side import make_spec
from corewise.measure.launch import prepare
from corewise.measure.link import WORKER, Link, replies
from corewise.measure.log import Log
from corewise.measure.records import Host
from corewise.plan.cells import Profile, Work
from corewise.worker.spec import CellError, SkipError

OLDEST_PYTHON = [3, 9]


@dataclass(frozen=True)
class Installation:
    version: str
    distributions: dict[str, str]


@dataclass(frozen=True)
class Survey:
    profile: Profile
    files: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)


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


def survey(work: Work, host: Host, cache: Path) -> Survey:
    """Build `work` as its serial baseline would. A failure is part of the answer."""
    launch, log = prepare(work, work.serial, host, cache), Log()
    try:
        with contextlib.closing(Link("", launch, log)) as link:
            link.send("survey", **asdict(make_spec(launch)))
            [found] = replies([link], work.timeout, "the build")
            link.tree.suspend()
            downloads.save(link.tree, found.pop("built_at"), is_at_rest=True)
    except (CellError, SkipError) as error:
        reason, tail = failures.describe(error, log.text(), work)
        return Survey(Profile(failure=f"{reason}\n{tail}"))
    files, libraries = found.pop("files"), found.pop("libraries")
    return Survey(
        Profile(startup_s=found.pop("ready_at") - link.launched, **found), files, libraries
    )
