"""One run of the workflow, as the Snakefile and the rules see it."""

import functools
import os
import shlex
import shutil
import sys
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock

from corewise.flow import configs, ledger, ownership, snakemake_fixes, store
from corewise.flow.console import Console
from corewise.flow.folders import OUTPUTS, Folders
from corewise.flow.planner import Planner
from corewise.measure.fingerprint import hash_file
from corewise.measure.notices import notify
from corewise.plan import pace
from corewise.plan.cells import Order, Work, digest
from corewise.plan.load import validate
from corewise.plan.source import ConfigError
from corewise.report.announce import about_writes, announce

PACKAGE = Path(__file__).parent.parent
# A cluster job's request, beside the estimate: the supervisor and Snakemake, and room for error.
BASE_MEMORY_MB = 1000
MEMORY_MARGIN = 2
TIME_MARGIN = 3


def _analysis_version() -> str:
    """An edit to any of this rebuilds the report from the same rounds."""
    folders = (PACKAGE / name for name in ("analyse", "report", "plan", "flow"))
    files = sorted(
        path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc"
    )
    return digest([hash_file(str(path)) for path in files])


class Run:
    def __init__(self, workflow: Any, module_config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.console = Console()
        self.ledger: ledger.Ledger = []
        self.plan_id = "unplanned"
        try:
            self._plan(module_config)
        except (ConfigError, store.StoreError) as error:
            self.console.stop(str(error))
        launcher = [sys.executable, str(PACKAGE / "flow" / "job.py"), str(self.folders.results)]
        self.job = f"exec {shlex.join(launcher)} $PPID"
        self.plan = self.folders.plan(self.plan_id)
        self.round = str(self.folders.round("{order}", "{round}"))
        self.outputs = [str(self.folders.results / name) for name in OUTPUTS]
        self._ticket = functools.cache(functools.partial(store.read_ticket, self.folders))
        self._planned = {
            order.id: (work, order) for work, orders in self.ledger for order in orders
        }

    def priority(self, wildcards: Any) -> int:
        """By round, then shuffled, so that no cell is always measured at the same point."""
        shuffle = zlib.crc32(f"{wildcards.order}{wildcards.round}".encode()) % 1000
        return (10_001 - int(wildcards.round)) * 1000 + shuffle

    def memory_mb(self, wildcards: Any) -> int:
        work, order = self._order(wildcards.order)
        copies = pace.processes(work, order.cell) + pace.processes(work, order.baseline(work))
        return int(BASE_MEMORY_MB + MEMORY_MARGIN * copies * work.profile.memory_mb)

    def minutes(self, wildcards: Any) -> int:
        """Long enough for the job's own timeout to strike first, and record why."""
        work, order = self._order(wildcards.order)
        return int((TIME_MARGIN * pace.job_seconds(work, order, 1) + 2 * work.timeout) / 60) + 1

    def measured_before(self, stage: int, checkpoint: Any) -> list[str]:
        """What a stage decides from; `checkpoint.get` defers until the stage before has run."""
        if stage == 1:
            return list(map(str, ledger.round_paths(self.ledger, self.folders)))
        previous = checkpoint.get(stage=stage - 1).output[0]
        orders, _ = ledger.read(Path(previous))
        return [previous, *map(str, ledger.round_paths(orders, self.folders))]

    def everything(self, checkpoint: Any) -> list[str]:
        """The last stage's list, and every round in it."""
        stage = 1
        while not store.read_json(Path(checkpoint.get(stage=stage).output[0]))["last"]:
            stage += 1
        return self.measured_before(stage + 1, checkpoint)

    def _order(self, order_id: str) -> tuple[Work, Order]:
        return self._planned.get(order_id) or self._ticket(order_id)

    def _plan(self, module_config: Mapping[str, Any]) -> None:
        settings = self.workflow.config_settings
        if self.is_module:
            source, folder, overrides = configs.for_module(module_config)
        else:
            source, folder = configs.for_workflow(settings.configfiles)
            overrides = dict(settings.config)
        config = validate(source, overrides)
        self.folders = Folders(Path(os.path.expanduser(config.results)))
        if not self.workflow.is_main_process:
            return  # a cluster node reads its ticket, and must not plan for its own hardware
        self.planner = Planner(source, config, folder, self.console.passing, self.console.ask)
        self.ledger = self.planner.plan()
        self.plan_id = digest([ledger.to_json(self.ledger), _analysis_version()])
        if not self.is_module:
            self.console.take_over(self.workflow)
        snakemake_fixes.before_execution(
            self.workflow, self._guarded(self._begin), self.console.interrupted, self.is_module
        )

    def _guarded(self, action: Callable[[], None]) -> Callable[[], None]:
        def guarded() -> None:
            try:
                action()
            except store.StoreError as error:
                self.console.stop(str(error))
            except OSError as error:
                self.console.stop(f"cannot write {error.filename or 'the plan'}: {error.strerror}")

        return guarded

    def _begin(self) -> None:
        dry = self.workflow.output_settings.dryrun
        if not dry:
            self._lock()
        stored = ownership.round_files(self.folders, self._planned)
        good, unfinished, damaged = store.inspect_rounds(stored)
        for path in damaged:
            self.console.say(f"{path} is damaged, and will be measured again.")
        forced = self.workflow.dag_settings.forceall
        missing = {
            order.id: sum(forced or path not in good for path in self.folders.rounds_of(order))
            for _, order in self._planned.values()
        }
        is_finished = not forced and self._is_finished(good)
        will_run = not is_finished or bool(self.workflow.dag_settings.forcerun)
        self.console.say(announce(self.ledger, missing, self.planner.host.machine))
        if will_run and (warning := about_writes(self.ledger, missing)):
            notify(warning)  # even under --quiet
        if dry:
            if self.planner.warning:
                notify(self.planner.warning)
            return
        if will_run:
            self.planner.before_running()
        for path in unfinished:
            path.unlink()
        for path in damaged:
            path.replace(path.with_suffix(".damaged"))
        for path in ownership.half_written(self.folders):
            path.unlink()
        snakemake_fixes.forget_killed_runs(self.folders.is_job_output)
        self.planner.save()
        for work, order in self._planned.values():
            if missing[order.id] or not self.folders.ticket(order.id).exists():
                store.write_ticket(self.folders, work, order)
        if not is_finished:
            # Snakemake would not notice that a checkpoint's inputs have been taken away.
            shutil.rmtree(self.plan.parent, ignore_errors=True)
            store.write_json(self.plan / "stage-0.json", ledger.to_json(self.ledger), private=True)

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
        receipt = store.read_json(self.plan / "receipt.json")
        if receipt is None:
            return False
        changed = [name for name, mark in receipt["files"].items() if hash_file(name) != mark]
        for name in filter(os.path.exists, changed):
            self.console.say(f"{name} is damaged or was changed, and will be written again.")
        return not changed and good.issuperset(
            ledger.round_paths(ledger.read(self.folders.index)[0], self.folders)
        )
