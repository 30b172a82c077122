"""`corewise schema`."""

import argparse
import json

from corewise.cli.subcommand import Subcommand
from corewise.config.schema import Config


def schema_text() -> str:
    return json.dumps(Config.model_json_schema(), indent=2) + "\n"


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("of", nargs="?", choices=["config", "prove"], default="config")


def _execute(options: argparse.Namespace) -> None:
    if options.of == "config":
        print(schema_text(), end="")
        return
    from corewise.report.proof import Proof  # the analysis takes a second to import

    print(json.dumps(Proof.model_json_schema(), indent=2))


COMMAND = Subcommand(
    "schema",
    "print the JSON Schema of the config, for editors, or of `prove --json`",
    _execute,
    _add_arguments,
)
