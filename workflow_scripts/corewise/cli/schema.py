"""`corewise schema`."""

import json

from corewise.cli.subcommand import Subcommand
from corewise.config.schema import Config


def schema_text() -> str:
    return json.dumps(Config.model_json_schema(), indent=2) + "\n"


COMMAND = Subcommand(
    "schema",
    "print the config's JSON Schema, for editors",
    lambda options: print(schema_text(), end=""),
)
