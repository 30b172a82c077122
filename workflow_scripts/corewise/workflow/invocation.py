"""What Snakemake was asked to do, read from its workflow object, which is no public interface."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUN_NO_JOB = {
    *("--list-rules", "--list", "--list-target-rules", "--lint", "--unlock"),
    *("--dag", "--rulegraph", "--filegraph", "--summary", "--detailed-summary"),
}


@dataclass(frozen=True)
class Invocation:
    workflow: Any

    @property
    def is_module(self) -> bool:
        """Only while the Snakefile is being read."""
        return not self.workflow.modifier.is_main_snakefile()

    @property
    def is_on_a_node(self) -> bool:
        """A cluster job reads the Snakefile again."""
        return not self.workflow.is_main_process

    @property
    def configfiles(self) -> Sequence[Path]:
        return list(self.workflow.config_settings.configfiles)

    @property
    def overrides(self) -> dict[str, Any]:
        return dict(self.workflow.config_settings.config)

    @property
    def is_dry_run(self) -> bool:
        return bool(self.workflow.output_settings.dryrun)

    @property
    def only_looks(self) -> bool:
        """While the Snakefile is read, only the command line shows that no job will run."""
        return self.is_dry_run or bool(RUN_NO_JOB.intersection(sys.argv))

    @property
    def is_silent(self) -> bool:
        return any(level.name == "ALL" for level in self.workflow.output_settings.quiet or ())

    @property
    def shows_jobs(self) -> bool:
        settings = self.workflow.output_settings
        return bool(settings.verbose or settings.printshellcmds)

    @property
    def forces_all(self) -> bool:
        return bool(self.workflow.dag_settings.forceall)

    @property
    def forces_some(self) -> bool:
        return bool(self.workflow.dag_settings.forcerun)
