"""`corewise snakefile`."""

from pathlib import Path

from corewise.cli.subcommand import Subcommand

PACKAGE = Path(__file__).parent.parent


def snakefile() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it at the top."""
    packaged = PACKAGE / "workflow" / "Snakefile"
    return packaged if packaged.exists() else PACKAGE.parent.parent / "Snakefile"


COMMAND = Subcommand(
    "snakefile",
    "print the workflow's path, for `snakemake -s` or a `module`",
    lambda options: print(snakefile()),
)
