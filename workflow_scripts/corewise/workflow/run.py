"""One run of the workflow, as the Snakefile and the rules see it."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock

from corewise.config.load import validate
from corewise.config.source import ConfigError
from corewise.measure.fingerprint import hash_file
from corewise.processes.fork_servers import lend_fork_servers
from corewise.records.orders import Plan, PlannedWork
from corewise.records.storage import digest
from corewise.report.announce import about_writes, announce, closing_s, first_outlook
from corewise.system.notices import notify
from corewise.targets import target_of
from corewise.tune import forecast
from corewise.workflow import (
    configs,
    job_server,
    ownership,
    plan_file,
    requests,
    search_file,
    snakemake_fixes,
    store,
)
from corewise.workflow.display import Display
from corewise.workflow.folders import OUTPUTS, Folders
from corewise.workflow.invocation import Invocation
from corewise.workflow.planner import Planner
from corewise.workflow.search_file import SearchFile

PACKAGE = Path(__file__).parent.parent
# All but the command line, and what takes the timings, for which METHOD_VERSION stands.
ANALYSING = (
    "advise analyse causes config diagnose profile records rehearse report changes targets tune "
    "worker workflow"
)


def _analysis_version() -> str:
    """An edit to any of this rebuilds the report from the same rounds."""
    folders = (PACKAGE / name for name in ANALYSING.split())
    files = sorted(
        path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc"
    )
    return digest([hash_file(str(path)) for path in files])


class WorkflowRun:
    def __init__(self, workflow: Any, module_config: Mapping[str, Any]) -> None:
        self.invocation = Invocation(workflow)
        self.display = Display()
        self.plan: Plan = []
        self.plan_id = "unplanned"
        snakemake_fixes.share_resources(workflow, "measure", "search")
        try:
            self._make_plan(module_config)
        except (ConfigError, store.StoreError) as error:
            self.display.stop(str(error))
        self.launcher = [
            sys.executable,
            str(PACKAGE / "workflow/job.py"),
            str(self.folders.results),
        ]
        self.job = f"exec {shlex.join(self.launcher)} $PPID"
        self.plan_folder = self.folders.plan_folder(self.plan_id)
        self.round_output = str(self.folders.round("{id}", "{round}"))
        self.search_output = str(self.folders.plan_folder("{plan}") / "searched-{index}")
        self.outputs = [str(self.folders.results / name) for name in OUTPUTS]
        self._order_file = functools.cache(functools.partial(store.read_order_file, self.folders))
        self._planned = {order.id: (work, order) for work, orders in self.plan for order in orders}

    def priority(self, wildcards: Any) -> int:
        """By round, then shuffled, so that no cell is always measured at the same point."""
        _, order = self._planned.get(wildcards.id, (None, None))
        if order and order.is_inspection:
            return 0  # with real writes, the first run of a command may be unlike the rest
        shuffle = zlib.crc32(f"{wildcards.id}{wildcards.round}".encode()) % 1000
        return (10_001 - int(wildcards.round)) * 1000 + shuffle

    def memory_mb(self, wildcards: Any) -> int:
        work, order = self._planned.get(wildcards.id) or self._order_file(wildcards.id)
        return requests.memory_mb(work, order)

    def minutes(self, wildcards: Any) -> int:
        work, order = self._planned.get(wildcards.id) or self._order_file(wildcards.id)
        return requests.minutes(work, order)

    def search_path(self, wildcards: Any) -> str:
        return str(search_file.path_of(self.folders.plan_folder(wildcards.plan), wildcards.index))

    def search_priority(self, wildcards: Any) -> int:
        """After the whole matrix, and in the config's order."""
        return -1 - int(wildcards.index)

    def search_memory_mb(self, wildcards: Any) -> int:
        return requests.search_memory_mb(*self._searched(wildcards))

    def search_minutes(self, wildcards: Any) -> int:
        return requests.search_minutes(*self._searched(wildcards))

    def matrix_rounds(self, wildcards: Any) -> list[str]:
        return list(map(str, plan_file.round_paths([self._searched(wildcards)], self.folders)))

    def everything(self, _: Any) -> list[str]:
        """What the report waits for. Work with nothing to search is spared that job's imports."""
        searched = (at for at, (work, _) in enumerate(self.plan) if plan_file.has_search(work))
        searches = [self.search_output.format(plan=self.plan_id, index=at) for at in searched]
        return [*map(str, plan_file.round_paths(self.plan, self.folders)), *searches]

    def _searched(self, wildcards: Any) -> PlannedWork:
        """A cluster node has no plan, and reads what the submitting process wrote."""
        if self.plan:
            return self.plan[int(wildcards.index)]
        return plan_file.read(Path(self.search_path(wildcards)))[0]

    def _make_plan(self, module_config: Mapping[str, Any]) -> None:
        invocation = self.invocation
        if invocation.is_module:
            source, folder, overrides = configs.for_module(module_config)
        else:
            source, folder = configs.for_workflow(invocation.configfiles)
            overrides = {**invocation.overrides, **configs.from_flags()}
        config = validate(source, overrides)
        self.folders = Folders(Path(os.path.expanduser(config.results)))
        if invocation.is_on_a_node:
            return  # it reads its order file, and must not plan for its own hardware
        display, is_dry = self.display, invocation.only_looks
        self.planner = Planner(source, config, folder, display.passing, is_dry)
        self.plan = self.planner.plan()
        self.plan_id = digest([plan_file.to_json(self.plan), _analysis_version()])
        if not invocation.is_module:
            self.display.take_over(invocation)
        snakemake_fixes.before_execution(
            invocation.workflow,
            self._guarded(self._begin),
            self.display.interrupted,
            self._tell_what_is_known,
            invocation.is_module,
        )

    def _guarded(self, action: Callable[[], None]) -> Callable[[], None]:
        def guarded() -> None:
            try:
                action()
            except store.StoreError as error:
                self.display.stop(str(error))
            except OSError as error:
                self.display.stop(f"cannot write {error.filename or 'the plan'}: {error.strerror}")

        return guarded

    def _begin(self) -> None:
        dry = self.invocation.is_dry_run
        if not dry:
            self._lock()
        stored = ownership.round_files(self.folders, self._planned)
        good, unfinished, damaged = store.inspect_rounds(stored)
        for path in damaged:
            self.display.say(f"{path} is damaged, and will be measured again.")
        forced = self.invocation.forces_all
        missing = {
            order.id: sum(forced or path not in good for path in self.folders.rounds_of(order))
            for _, order in self._planned.values()
        }
        is_finished = not forced and self._is_finished(good)
        will_run = not is_finished or self.invocation.forces_some
        self.display.say(announce(self.plan, missing, self.planner.host.machine))
        if will_run and (warning := about_writes(self.plan, missing)):
            notify(warning)  # even under --quiet
        if dry:
            return
        for path in unfinished:
            path.unlink()
        for path in damaged:
            path.replace(path.with_suffix(".damaged"))
        for path in ownership.half_written(self.folders):
            path.unlink()
        snakemake_fixes.forget_killed_runs(self.folders.is_job_output)
        self.planner.save()
        for work, order in self._planned.values():
            if missing[order.id] or not self.folders.order_file(order.id).exists():
                store.write_order_file(self.folders, work, order)
        if not is_finished:
            shutil.rmtree(self.plan_folder.parent, ignore_errors=True)
        self._write_searches(forced)
        if will_run:
            lend_fork_servers()
            if not plan_file.only_inspects(self.plan):  # four jobs would not pay for it
                job_server.start(self.launcher)
            store.write_text(self.folders.tick, str(os.getpid()))
            self.display.follow(first_outlook(self.plan, missing, self.planner.host.machine))

    def _write_searches(self, is_forced: bool) -> None:
        later_s, cores = closing_s(self.plan), self.planner.host.machine.usable
        for index, (work, matrix) in reversed(list(enumerate(self.plan))):
            path, how = search_file.path_of(self.plan_folder, index), self.invocation
            SearchFile(path, work, matrix, is_forced, how.is_silent, time.time(), later_s).write()
            later_s += forecast.search_s(target_of(work), matrix, cores)

    def _tell_what_is_known(self) -> None:
        subprocess.run([*self.launcher, str(os.getpid()), "stopped", self.plan_folder], check=False)

    def _lock(self) -> None:
        self.folders.results.mkdir(parents=True, exist_ok=True)
        self.lock = filelock.FileLock(self.folders.lock)
        try:
            self.lock.acquire(timeout=0)
        except filelock.Timeout:
            raise store.StoreError(
                f"another run is writing to {self.folders.results}; wait for it, "
                "or choose another folder with --config results=NAME"
            ) from None

    def _is_finished(self, good: set[Path]) -> bool:
        conclusion = store.read_json(self.plan_folder / "conclusion.json")
        if conclusion is None:
            return False
        changed = [name for name, mark in conclusion["files"].items() if hash_file(name) != mark]
        for name in filter(os.path.exists, changed):
            self.display.say(f"{name} is damaged or was changed, and will be written again.")
        return not changed and good.issuperset(
            plan_file.round_paths(plan_file.read(self.folders.index), self.folders)
        )
