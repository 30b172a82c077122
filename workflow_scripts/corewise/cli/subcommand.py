"""What a command's file provides, and the argument types that several of them use."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Subcommand:
    name: str
    about: str
    execute: Callable[[argparse.Namespace], None]
    add_arguments: Callable[[argparse.ArgumentParser], None] | None = None
    needs_linux: bool = False
    passes_flags: bool = False
    """Flags that it does not know are for Snakemake, and reach it as `options.flags`."""
    takes_program: bool = False
    """What follows `--` reaches it as `options.program`."""


def seconds_or_auto(text: str) -> float | str:
    return "auto" if text.strip().lower() == "auto" else positive_seconds(text)


def positive_seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def percent(text: str) -> float:
    """Returns it as a share."""
    share = float(text.strip().removesuffix("%")) / 100
    if not 0 <= share < 1:
        raise ValueError(text)
    return share
