"""`corewise skill`."""

from pathlib import Path

from corewise.cli.subcommand import Subcommand

COMMAND = Subcommand(
    "skill",
    "print a page of instructions for a coding agent",
    lambda options: print(Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8"), end=""),
)
