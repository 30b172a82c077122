"""One run of the workflow, as the Snakefile and the rules see it."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock

from corewise.flow import (
    configs,
    job_server,
    ownership,
    plan_file,
    requests,
    snakemake_fixes,
    store,
)
from corewise.flow.batch import Batch
from corewise.flow.display import Display
from corewise.flow.folders import OUTPUTS, Folders
from corewise.flow.invocation import Invocation
from corewise.flow.planner import Planner
from corewise.measure.fingerprint import hash_file
from corewise.measure.importers import lend_importers
from corewise.measure.notices import notify
from corewise.plan.load import validate
from corewise.plan.source import ConfigError
from corewise.records.orders import Order, Plan
from corewise.records.storage import digest
from corewise.records.work import Work
from corewise.report.announce import about_writes, announce, first_outlook
from corewise.report.outlook import Outlook

PACKAGE = Path(__file__).parent.parent
# All but measure/, whose changes METHOD_VERSION stands for, and the command line.
ANALYSING = "advise analyse flow plan records report search settings targets worker"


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
        try:
            self._make_plan(module_config)
        except (ConfigError, store.StoreError) as error:
            self.display.stop(str(error))
        self.launcher = [sys.executable, str(PACKAGE / "flow/job.py"), str(self.folders.results)]
        self.job = f"exec {shlex.join(self.launcher)} $PPID"
        self.plan_folder = self.folders.plan_folder(self.plan_id)
        self.timing_output = str(self.folders.results / "{kind}/{id}/{round}.json")
        kinds = (self.folders.rounds.name, self.folders.batches.name)
        self.timing_kinds = "|".join(map(re.escape, kinds))
        self.outputs = [str(self.folders.results / name) for name in OUTPUTS]
        self._order_file = functools.cache(functools.partial(store.read_order_file, self.folders))
        self._planned = {order.id: (work, order) for work, orders in self.plan for order in orders}

    def timing_job(self, wildcards: Any) -> str:
        return f"{self.job} {'heats' if self._is_batch(wildcards) else 'measure'}"

    def priority(self, wildcards: Any) -> int:
        """By round, then shuffled, so that no cell is always measured at the same point."""
        _, order = self._planned.get(wildcards.id, (None, None))
        if order and order.is_inspection:
            return 0  # with real writes, the first run of a command may be unlike the rest
        shuffle = zlib.crc32(f"{wildcards.id}{wildcards.round}".encode()) % 1000
        return (10_001 - int(wildcards.round)) * 1000 + shuffle

    def memory_mb(self, wildcards: Any) -> int:
        return requests.memory_mb(*self._orders(wildcards))

    def minutes(self, wildcards: Any) -> int:
        return requests.minutes(*self._orders(wildcards))

    def measured_before(self, stage: int, checkpoint: Any) -> list[str]:
        """What a stage decides from; `checkpoint.get` defers until the stage before has run."""
        if stage == 1:
            return list(map(str, plan_file.round_paths(self.plan, self.folders)))
        previous = checkpoint.get(stage=stage - 1).output[0]
        plan = plan_file.read(Path(previous))
        batches = store.read_json(Path(previous))["batches"]
        return [previous, *batches, *map(str, plan_file.matrix_round_paths(plan, self.folders))]

    def everything(self, checkpoint: Any) -> list[str]:
        """The last stage's list, and every round in it."""
        stage = 1
        while not store.read_json(Path(checkpoint.get(stage=stage).output[0]))["last"]:
            stage += 1
        return self.measured_before(stage + 1, checkpoint)

    def _is_batch(self, wildcards: Any) -> bool:
        return bool(wildcards.kind == self.folders.batches.name)

    def _orders(self, wildcards: Any) -> tuple[Work, list[Order]]:
        if self._is_batch(wildcards):
            return Batch.read(self.folders, wildcards.id).orders(self.folders)
        work, order = self._planned.get(wildcards.id) or self._order_file(wildcards.id)
        return work, [order]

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
            # Snakemake would not notice that a checkpoint's inputs have been taken away.
            shutil.rmtree(self.plan_folder.parent, ignore_errors=True)
            shutil.rmtree(self.folders.batches, ignore_errors=True)
            first = plan_file.to_json(self.plan, batches=[], forced=forced)
            store.write_json(self.plan_folder / "stage-0.json", first, private=True)
        if will_run:
            lend_importers()
            if not plan_file.only_inspects(self.plan):  # three jobs would not pay for it
                job_server.start(self.launcher)
            store.write_text(self.folders.tick, str(os.getpid()))
            outlook = first_outlook(self.plan, missing, self.planner.host.machine)
            self.display.follow(outlook, self._latest_outlook)

    def _latest_outlook(self) -> Outlook:
        stage = store.read_json(plan_file.latest_stage(self.plan_folder), {})
        return Outlook(**stage.get("outlook", {}))

    def _tell_what_is_known(self) -> None:
        stage = plan_file.latest_stage(self.plan_folder)
        subprocess.run([*self.launcher, str(os.getpid()), "stopped", stage], check=False)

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
