"""Makes the plan: checks a config against the disk, surveys its workloads and expands them."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from corewise.flow import ownership
from corewise.flow.folders import Folders
from corewise.flow.locate import Located, Locator, Python
from corewise.flow.surveys import Surveys
from corewise.measure import fingerprint
from corewise.measure.installation import packages_for_settings
from corewise.measure.machine import read_host
from corewise.measure.notices import notify
from corewise.measure.tree import view_refusal
from corewise.measure.view import View
from corewise.plan import matrix
from corewise.plan.config import Config, Workload
from corewise.plan.source import Place, Source
from corewise.records.cells import Cell
from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.storage import digest
from corewise.records.work import Interpreter, Profile, Survey, Work
from corewise.report.announce import about_survey
from corewise.targets import target_of

# One value of a sweep may be too large or plain wrong, and must not condemn the others.
MOST_SURVEYS = 3
# A function's inspection takes four steps or so, which nobody should wait minutes for unasked.
MOST_INSPECTED_STEP_S = 10.0


class Planner:
    """Writes nothing until `save`, so that an invalid config leaves no trace."""

    def __init__(
        self,
        source: Source,
        config: Config,
        folder: str,
        say: Callable[[str], None],
        ask: Callable[[str], None] = notify,
        is_dry: bool = False,
    ) -> None:
        """`ask` gets a warning before the user's code runs, and may end the run.

        A dry plan builds functions, but starts no command.
        """
        self.ask, self.warning = ask, ""
        self.source, self.config, self.folder, self.say = source, config, folder, say
        self.folders = Folders(Path(os.path.expanduser(config.results)))
        self.host = read_host()
        self.surveys = Surveys(self.folders, self.host, self._before_build, is_dry)

    def locate(self) -> list[Located]:
        """Check the config against the disk, without running any of its code."""
        matrix.check_size(self.source, self.config)
        self._check_results_folder()
        return [
            Locator(self.source, index, workload, self.folder).locate(self.folders)
            for index, workload in enumerate(self.config.workloads)
        ]

    def plan(self) -> Plan:
        located = self.locate()
        self._choose_writes()
        return [
            planned
            for index, workload in enumerate(self.config.workloads)
            for planned in self._plan_workload(index, workload, located[index])
        ]

    def before_running(self) -> None:
        """Call it before any of the user's code runs."""
        warning, self.warning = self.warning, ""
        if warning:
            self.ask(warning)

    def save(self, with_failures: bool = False) -> None:
        self.surveys.save(with_failures)

    def _plan_workload(self, index: int, workload: Workload, located: Located) -> Plan:
        interpreters: dict[str, Interpreter] = {}
        files: dict[str, str] = {}
        for name, python in located.pythons.items():
            found = self._survey(workload, name, python, located.files)
            own = fingerprint.hash_files(self.folder, [*located.files, *found.files])
            # Contents without paths: a moved checkout or a reinstall changes no timing.
            code = [*sorted(own.values()), *located.target.changes(self.folders.caches)]
            mark = digest([python.installation.version, found.libraries, code])
            packages = packages_for_settings(python.installation)
            interpreters[name] = Interpreter(python.executable, mark, found.profile, packages)
            files |= own
            under_it = next(self._works(workload, {name: interpreters[name]}, {}))
            matrix.check_fit(self.source, index, workload, target_of(under_it).modes)
        works = list(self._works(workload, interpreters, files))
        cells = matrix.cells(workload, target_of(works[0]).modes)
        return [PlannedWork(work, self._orders(work, cells)) for work in works]

    def _orders(self, work: Work, cells: list[Cell]) -> list[Order]:
        inspection = Order(work.default, "inspect", 1).placed(work)
        if work.only_inspects:
            return [inspection]
        one_round = Order(work.default, "matrix", 1)
        round_s = target_of(work).round_seconds(one_round, self.host.machine.usable)
        orders = [matrix.order(work, cell, round_s) for cell in cells]
        is_cheap = work.finds_steps or work.profile.step_s < MOST_INSPECTED_STEP_S
        return [*orders, inspection] if work.inspects and is_cheap else orders

    def _works(
        self, workload: Workload, interpreters: dict[str, Interpreter], files: dict[str, str]
    ) -> Iterator[Work]:
        where = {"machine": self.host.machine.label, "folder": self.folder, "files": files}
        private = workload.writes != "real" and self.view_refusal is None
        return matrix.works(workload, interpreters, os.environ, private=private, **where)

    def _survey(self, workload: Workload, name: str, python: Python, files: list[str]) -> Survey:
        unsurveyed = {name: Interpreter(python.executable, "", Profile())}
        works = list(itertools.islice(self._works(workload, unsurveyed, {}), MOST_SURVEYS))
        for work in works:
            found = self.surveys.of(target_of(work), python.installation, files)
            if found.profile.shape is not None or len(works) == 1:
                return found
        return Survey(Profile())

    def _before_build(self, work: Work) -> None:
        self.before_running()
        if target_of(work).is_program:
            notify(about_survey(work))
        else:
            self.say(f"Building {work.name} once, to see what it is.")

    @functools.cached_property
    def view_refusal(self) -> str | None:
        return view_refusal(View.of(self.folder, os.environ), self.folder)

    def _choose_writes(self) -> None:
        for index, workload in enumerate(self.config.workloads):
            if workload.writes == "real" or self.view_refusal is None:
                continue
            refused = f"cannot be kept private here: {self.view_refusal}"
            if workload.writes == "private":
                place: Place = ("workloads", index, "writes")
                raise self.source.error(
                    place if place in self.source.lines else ("writes",),
                    f"writes {refused}; work on a copy of the project, with `writes: real`",
                )
            self.warning = (
                f"Warning: writes {refused}. The work will run many times, and all that it "
                "writes or deletes is real. To be safe, run corewise in a copy of the project."
            )

    def _check_results_folder(self) -> None:
        results = self.folders.results.absolute()
        existing = next(path for path in (results, *results.parents) if os.path.exists(path))
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            message = (
                f'cannot write results there: "{existing}" is not a folder that you may write to'
            )
            raise self.source.error(("results",), message)
        # Here, and not when jobs start: Snakemake's --delete-all-output would take them too.
        ownership.check(self.folders)
        ownership.round_files(self.folders)
