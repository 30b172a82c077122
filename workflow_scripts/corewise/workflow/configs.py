"""Finds the one config that a run reads."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from corewise.config.source import MAX_BYTES, ConfigError, Source, parse

# How `corewise run` names the file: Snakemake would read a --configfile itself, less forgivingly.
CONFIG_VARIABLE = "COREWISE_CONFIG"
# JSON with the keys that flags of `corewise run` set. Snakemake keeps only its last --config.
FLAGS_VARIABLE = "COREWISE_FLAGS"


def read_file(path: str | Path) -> tuple[Source, str]:
    """The config, and the folder that its paths start from."""
    absolute = os.path.abspath(path)
    name = os.path.relpath(absolute) if absolute.startswith(os.getcwd() + "/") else absolute
    try:
        with open(path, "rb") as file:
            return parse(name, file.read(MAX_BYTES + 1)), os.path.dirname(absolute)
    except OSError as error:
        raise ConfigError(
            f"{name}: {error.strerror}; write a config with `corewise init`, "
            "or name one with --configfile"
        ) from None


def for_workflow(configfiles: Sequence[Path]) -> tuple[Source, str]:
    if len(configfiles) > 1:
        raise ConfigError("corewise reads exactly one config; give --configfile one file")
    return read_file(
        configfiles[0] if configfiles else os.environ.get(CONFIG_VARIABLE, "config.yaml")
    )


def from_flags() -> dict[str, Any]:
    return dict(json.loads(os.environ.get(FLAGS_VARIABLE, "{}")))


def for_module(config: Mapping[str, Any]) -> tuple[Source, str, dict[str, Any]]:
    """A module's `config:` is the config itself, or names a `configfile` and overrides its keys."""
    if "workloads" in config:
        text = json.dumps(config, indent=1, ensure_ascii=False, default=str)
        source = parse("the module's config", text.encode())
        source.lines.clear()
        return source, os.getcwd(), {}
    overrides = dict(config)
    return (*read_file(overrides.pop("configfile", "config.yaml")), overrides)
