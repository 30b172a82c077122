"""Makes the plan: checks a config against the disk, surveys its workloads and expands them."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from corewise.config import matrix
from corewise.config.schema import Config, Workload
from corewise.config.source import Place, Source
from corewise.measure import fingerprint
from corewise.measure.installation import packages_for_settings
from corewise.processes import piped_input
from corewise.processes.tree import NoSandboxError, try_sandbox
from corewise.processes.view import View
from corewise.records.cells import Cell
from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.storage import digest
from corewise.records.work import Interpreter, Profile, Survey, Work
from corewise.report.announce import about_survey
from corewise.system.machine import read_host
from corewise.system.notices import notify
from corewise.targets import target_of
from corewise.workflow import ownership
from corewise.workflow.folders import Folders
from corewise.workflow.locate import Located, Locator, Python
from corewise.workflow.pairing import Pairing, package_changes
from corewise.workflow.revisions import Revision, RevisionError, edited_files
from corewise.workflow.surveys import Surveys

# One value of a sweep may be too large or plain wrong, and must not condemn the others.
MOST_SURVEYS = 3
# A function's inspection takes four steps or so, which nobody should wait minutes for unasked.
MOST_INSPECTED_STEP_S = 10.0


class Planner:
    """Writes nothing until `save` but a `rev`'s copy, so that an invalid config leaves no trace."""

    def __init__(
        self,
        source: Source,
        config: Config,
        folder: str,
        say: Callable[[str], None],
        is_dry: bool = False,
    ) -> None:
        """A dry plan builds functions, but starts no command."""
        self.source, self.config, self.folder, self.say = source, config, folder, say
        self.folders = Folders(Path(os.path.expanduser(config.results)))
        self.host = read_host()
        self.surveys = Surveys(self.folders, self.host, self._before_build, is_dry)
        self.revisions: dict[str, Revision] = {}
        self.libraries: dict[str, dict[str, str]] = {}
        """Their versions, by the name of the workload that uses them."""

    def locate(self) -> list[Located]:
        """Check the config against the disk, without running any of its code."""
        matrix.check_size(self.source, self.config)
        self._check_results_folder()
        self.revisions = self._check_out_revisions()
        return [
            Locator(self.source, index, one, self._folder_of(one)).locate(self.folders)
            for index, one in enumerate(self.config.workloads)
        ]

    def plan(self) -> Plan:
        located = self.locate()
        self._check_sandbox()
        piped_input.note_ours()
        workloads = self.config.workloads
        works = {one.name: self._surveyed(at, one, located[at]) for at, one in enumerate(workloads)}
        plan = []
        for index, workload in enumerate(workloads):
            own = works[workload.name]
            if workload.against:
                own = self._paired(index, own, works[workload.against])
            cells = matrix.cells(workload, target_of(own[0]).modes)
            plan += [PlannedWork(work, self._orders(work, cells)) for work in own]
        return plan

    def save(self, with_failures: bool = False) -> None:
        self.surveys.save(with_failures)

    def _check_out_revisions(self) -> dict[str, Revision]:
        found: dict[str, Revision] = {}
        for index, workload in enumerate(self.config.workloads):
            if (name := workload.rev) and name not in found:
                try:
                    found[name] = Revision.check_out(name, self.folder, self.folders.revisions)
                except RevisionError as error:
                    raise self.source.error(("workloads", index, "rev"), str(error)) from None
        return found

    def _folder_of(self, workload: Workload) -> str:
        return self.revisions[workload.rev].folder if workload.rev else self.folder

    def _surveyed(self, index: int, workload: Workload, located: Located) -> list[Work]:
        """An old commit may import today's code, as through `pip install -e`. That is mended."""
        works = self._surveyed_as_it_is(index, workload, located)
        revision = self.revisions.get(workload.rev or "")
        loaded = _loaded(works[0])
        if revision and workload.prove:  # it has no survey to show which of these it loads
            edited = edited_files(revision.commit, self.folder)
            loaded = [os.path.join(self.folder, name) for name in edited if name.endswith(".py")]
        if revision is None or not (leaks := revision.leaks(loaded)):
            return works
        usual = workload.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        path = os.pathsep.join(filter(None, [*revision.import_folders(leaks), usual]))
        workload = workload.model_copy(update={"env": workload.env | {"PYTHONPATH": path}})
        self.surveys.inspected.pop(str(workload.name), None)
        works = self._surveyed_as_it_is(index, workload, located)
        if leaks := revision.leaks(_loaded(works[0])):
            raise self.source.error(
                ("workloads", index, "rev"),
                f"at {workload.rev} it still loads the working tree's {leaks[0]}, so both would "
                "run the same code; name that file by a relative path",
            )
        return works

    def _paired(self, index: int, works: list[Work], others: list[Work]) -> list[Work]:
        changes = package_changes(*(self.libraries[one[0].name] for one in (others, works)))
        if works[0].proves:
            return [replace(work, against=others[0], package_changes=changes) for work in works]
        joined = (Pairing(self.source, index).joined(work, others) for work in works)
        return [replace(work, package_changes=changes) for work in joined]

    def _surveyed_as_it_is(self, index: int, workload: Workload, located: Located) -> list[Work]:
        interpreters: dict[str, Interpreter] = {}
        files: dict[str, str] = {}
        for name, python in located.pythons.items():
            found = self._survey(workload, name, python, located.files)
            self.libraries.setdefault(str(workload.name), found.libraries)
            own = fingerprint.hash_files(self._folder_of(workload), [*located.files, *found.files])
            # Contents without paths: a moved checkout or a reinstall changes no timing.
            code = [*sorted(own.values()), *located.target.changes(self.folders.caches)]
            code += [self.revisions[workload.rev].commit] if workload.rev else []
            mark = digest([python.installation.version, found.libraries, code])
            packages = packages_for_settings(python.installation)
            interpreters[name] = Interpreter(python.executable, mark, found.profile, packages)
            files |= own
            under_it = next(self._works(workload, {name: interpreters[name]}, {}))
            matrix.check_fit(self.source, index, workload, target_of(under_it).modes)
        return list(self._works(workload, interpreters, files))

    def _orders(self, work: Work, cells: list[Cell]) -> list[Order]:
        inspection = Order(work.default, "inspect", 1).placed(work)
        comparison = Order(work.default, "compare", work.rounds, has_looks=work.auto_rounds)
        comparisons = [comparison.placed(work)] if work.against and not work.proves else []
        if work.proves and not work.against:  # only the newer version's time is looked into
            return []
        if work.only_inspects:
            return [inspection, *comparisons]
        orders = [matrix.order(work, cell) for cell in cells] + comparisons
        is_cheap = work.finds_steps or work.profile.step_s < MOST_INSPECTED_STEP_S
        return [*orders, inspection] if work.inspects and is_cheap else orders

    def _works(
        self, workload: Workload, interpreters: dict[str, Interpreter], files: dict[str, str]
    ) -> Iterator[Work]:
        named = {one.against for one in self.config.workloads}
        where = {
            "machine": self.host.machine.label,
            "folder": self._folder_of(workload),
            "files": files,
            "is_compared": bool(workload.against) or workload.name in named,
        }
        return matrix.works(workload, interpreters, os.environ, **where)

    def _survey(self, workload: Workload, name: str, python: Python, files: list[str]) -> Survey:
        unsurveyed = {name: Interpreter(python.executable, "", Profile())}
        works = list(itertools.islice(self._works(workload, unsurveyed, {}), MOST_SURVEYS))
        for work in works:
            found = self.surveys.of(target_of(work), python.installation, files)
            if found.profile.shape is not None or len(works) == 1:
                return found
        return Survey(Profile())

    def _before_build(self, work: Work) -> None:
        if target_of(work).is_command:
            notify(about_survey(work))
        else:
            self.say(f"Building {work.name} once, to see what it is.")

    def _check_sandbox(self) -> None:
        """Tries each kind that the config asks for, before any of the work runs."""
        tried = set()
        for index, workload in enumerate(self.config.workloads):
            kind = workload.is_private, workload.has_network
            if kind in tried:
                continue
            tried.add(kind)
            view = View.of(self.folder, os.environ) if workload.is_private else None
            try:
                try_sandbox(view, workload.has_network, self.folder)
            except NoSandboxError as error:
                place: Place = ("workloads", index, error.key)
                raise self.source.error(place, str(error)) from None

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


def _loaded(work: Work) -> list[str]:
    return [*work.files, *(work.profile.sites.files if work.profile.sites else ())]
