"""Makes the plan: checks a config against the disk, surveys its workloads and expands them."""

import functools
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from corewise.flow import ownership
from corewise.flow.folders import Folders
from corewise.flow.ledger import Ledger
from corewise.flow.store import read_json, write_json
from corewise.measure import fingerprint
from corewise.measure.exclusive import machine_to_ourselves
from corewise.measure.link import WORKER
from corewise.measure.machine import read_host
from corewise.measure.notices import notify
from corewise.measure.pausing import without_a_pause
from corewise.measure.survey import Installation, Survey, read_installation, survey
from corewise.measure.tree import view_refusal
from corewise.measure.view import View
from corewise.plan import matrix
from corewise.plan.cells import METHOD_VERSION, Interpreter, Profile, Work, digest
from corewise.plan.config import Config, Workload
from corewise.plan.source import Place, Source, suggest
from corewise.worker.workloads import BUILT_INS

MOST_SURVEYS = 3


class Planner:
    """Writes nothing until `save`, so that an invalid config leaves no trace."""

    def __init__(
        self,
        source: Source,
        config: Config,
        folder: str,
        say: Callable[[str], None],
        ask: Callable[[str], None] = notify,
    ) -> None:
        """`ask` gets a warning before the user's code runs, and may end the run."""
        self.ask, self.warning = ask, ""
        self.source, self.config, self.folder, self.say = source, config, folder, say
        self.folders = Folders(Path(os.path.expanduser(config.results)))
        self.host = read_host()
        self.known: dict[str, Any] = read_json(self.folders.state / "surveys.json", {})
        self.used: dict[str, Any] = {}

    def locate(self) -> list[tuple[dict[str, tuple[str, Installation]], list[str]]]:
        """Each workload's interpreters and files, checked without running any of its code."""
        matrix.check_size(self.source, self.config)
        self._check_results_folder()
        workloads = enumerate(self.config.workloads)
        return [(self._pythons(*entry), self._named_files(*entry)) for entry in workloads]

    def plan(self) -> Ledger:
        workloads, located = enumerate(self.config.workloads), self.locate()
        self._choose_writes()
        ledger: Ledger = []
        for (index, workload), (pythons, named) in zip(workloads, located, strict=True):
            interpreters, files = {}, dict[str, str]()
            for name, (executable, installation) in pythons.items():
                found = self._survey(workload, name, executable, installation)
                own = fingerprint.hash_files(self.folder, [*named, *found.files])
                versions = installation.distributions if workload.command else found.libraries
                # Contents without paths: a moved checkout or a reinstall changes no timing.
                mark = digest([installation.version, versions, sorted(own.values())])
                interpreters[name] = Interpreter(executable, mark, found.profile)
                files |= own
                matrix.check_fit(self.source, index, workload, found.profile.shape)
            ledger += self._expand(workload, interpreters, files)
        return ledger

    def before_running(self) -> None:
        """Call it before any of the user's code runs."""
        warning, self.warning = self.warning, ""
        if warning:
            self.ask(warning)

    def save(self) -> None:
        write_json(self.folders.state / "surveys.json", self.used, private=True)

    def _expand(
        self, workload: Workload, interpreters: dict[str, Interpreter], files: dict[str, str]
    ) -> Ledger:
        where = {"machine": self.host.machine.label, "folder": self.folder, "files": files}
        private = workload.writes != "real" and self.view_refusal is None
        return matrix.expand(workload, interpreters, os.environ, private=private, **where)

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

    def _pythons(self, index: int, workload: Workload) -> dict[str, tuple[str, Installation]]:
        found = {}
        for at, name in enumerate(workload.python or [""]):
            place = ("workloads", index, "python", at)
            path = os.path.expanduser(name)
            beside = os.path.abspath(os.path.join(self.folder, path))
            executable = shutil.which(f"{beside}/bin/python") or shutil.which(beside)
            if "/" not in path:
                executable = executable or shutil.which(path)
            if not name:
                shells = shutil.which("python") if workload.command else None
                executable = shells or sys.executable
            if executable is None:
                hint = "give the path of a python program, such as .venv/bin/python"
                raise self.source.error(place, f'there is no interpreter "{name}"; {hint}')
            try:
                pythonpath = workload.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
                found[name] = (
                    os.path.abspath(executable),
                    read_installation(executable, pythonpath),
                )
            except ValueError as error:
                if name or not workload.command:
                    raise self.source.error(place, f'"{name}" {error}; choose another') from None
                found[name] = (sys.executable, Installation("", {}))  # it may not be Python at all
        return found

    def _named_files(self, index: int, workload: Workload) -> list[str]:
        files = []
        for at, pattern in enumerate(workload.watch):
            if not (matches := fingerprint.watched_files(self.folder, pattern)):
                message = f'"{pattern}" matches no file; paths start from the config\'s folder'
                raise self.source.error(("workloads", index, "watch", at), message)
            ours = (
                os.path.abspath(self.folders.results) + "/",
                os.path.abspath(".snakemake") + "/",
            )
            files += [
                m
                for m in matches
                if not os.path.abspath(os.path.join(self.folder, m)).startswith(ours)
            ]
        source = str(workload.use).rpartition(":")[0]
        if workload.command is not None:
            matrix.check_fit(self.source, index, workload, "command")
            outputs = read_json(self.folders.written_by(workload.command), [])
            named = fingerprint.command_files(self.folder, workload.command)
            files += [name for name in named if name not in outputs]
        elif workload.use in BUILT_INS.values():
            files.append(str(WORKER / "workloads" / f"{source.rpartition('.')[2]}.py"))
        elif source.endswith(".py"):
            path = Path(self.folder, os.path.expanduser(source))
            if not os.path.isfile(path):
                near = sorted(other.name for other in path.parent.glob("*.py"))[:20]
                hint = suggest(path.name, near) if near else "paths start from the config's folder"
                raise self.source.error(
                    ("workloads", index, "use"), f'there is no file "{source}"; {hint}'
                )
            files.append(os.path.realpath(path))
        return files

    def _survey(
        self, workload: Workload, python: str, executable: str, installation: Installation
    ) -> Survey:
        if workload.command is not None:
            return Survey(Profile("command"))
        # One value of a sweep may be too large or plain wrong, and must not condemn the others.
        sweep = matrix.sweep_params(workload)
        for params in sweep[:MOST_SURVEYS]:
            one = workload.model_copy(
                update={"params": params, "sweep": {}, "modes": [], "python": [python]}
            )
            [(work, _)] = self._expand(one, {python: Interpreter(executable, "", Profile())}, {})
            found = self._recall_or_build(work, installation)
            if found.profile.shape is not None or len(sweep) == 1:
                return found
        return Survey(Profile())

    def _recall_or_build(self, work: Work, installation: Installation) -> Survey:
        executable = work.interpreters[work.python].executable
        identity = [METHOD_VERSION, self.folder, work.use, work.params, work.env, executable]
        key = digest([*identity, os.environ.get("PYTHONPATH"), asdict(installation)])
        entry = self.used.get(key) or self.known.get(key)
        if entry is None or fingerprint.hash_files(self.folder, entry["files"]) != entry["files"]:
            found = self._build_once(work, installation)
            if found.profile.shape is None:
                return found
            entry = {**asdict(found), "files": fingerprint.hash_files(self.folder, found.files)}
        self.used[key] = entry
        return Survey(Profile(**entry["profile"]), list(entry["files"]), entry["libraries"])

    def _build_once(self, work: Work, installation: Installation) -> Survey:
        self.before_running()
        self.say(f"Building {work.name} once, to see what it is.")
        with machine_to_ourselves():
            found = without_a_pause(lambda: survey(work, self.host, self.folders.caches))
        versions = {
            name: installation.distributions.get(name.lower(), version)
            for name, version in found.libraries.items()
        }
        return replace(found, libraries=versions)
