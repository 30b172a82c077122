"""`corewise init`."""

import argparse
import os
from pathlib import Path

from corewise.cli.schema import schema_text
from corewise.cli.subcommand import Subcommand
from corewise.cli.workflow_path import PACKAGE
from corewise.config.source import ConfigError
from corewise.workflow.store import has_text

SCHEMA_FILE = "config.schema.json"


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path())


def _execute(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    starters = [path for path in (PACKAGE / "starter").iterdir() if path.is_file()]
    files = {path.name: path.read_text() for path in starters}
    files[SCHEMA_FILE] = schema_text()
    for name, text in files.items():
        path = folder / name
        is_our_schema = name == SCHEMA_FILE and has_text(path, text)
        if os.path.lexists(path) and not is_our_schema:
            raise ConfigError(f"{path} exists already; move it, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    print(f"Wrote {folder / 'config.yaml'} and {folder / 'workload.py'}. Next, there: corewise run")


COMMAND = Subcommand(
    "init", "write a commented config and a sample workload", _execute, _add_arguments
)
