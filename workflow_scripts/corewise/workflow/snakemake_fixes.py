"""All that changes how Snakemake behaves. Each step is guarded, and has a test."""

import atexit
import base64
import contextlib
import functools
import getpass
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil


def before_execution(
    workflow: Any,
    action: Callable[[], None],
    on_signal: Callable[[], None],
    after_ctrl_c: Callable[[], None],
    is_module: bool,
) -> None:
    """Run `action` when jobs are about to be worked out, but not for --list, --unlock or --lint.

    `onstart` comes too late to change the jobs, and does not fire in a module.
    """
    execute = workflow.execute

    def prepare_and_execute(*args: Any, **kwargs: Any) -> Any:
        action()
        _name_the_user()
        with contextlib.suppress(AttributeError, KeyError, ImportError):
            if kwargs["executor_plugin"].common_settings.local_exec:
                # The limiter re-arms a timer at every wake-up, and after 200 jobs the scheduler
                # burns a fifth of a core beside the work being timed.
                workflow.scheduling_settings.max_jobs_per_timespan = None
            if not is_module:
                _schedule_greedily(kwargs)
        _stop_jobs_on_signals(workflow, on_signal, after_ctrl_c)
        return execute(*args, **kwargs)

    workflow.execute = prepare_and_execute


def _name_the_user() -> None:
    """Snakemake logs the user's name, and raises in a container whose user has only a number."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["LOGNAME"] = str(os.getuid())


def _schedule_greedily(arguments: dict[str, Any]) -> None:
    """One job runs at a time, by priority; a solver for that only costs time."""
    from snakemake_interface_scheduler_plugins.registry import SchedulerPluginRegistry

    settings = arguments["greedy_scheduler_settings"]
    arguments["scheduler_plugin"] = SchedulerPluginRegistry().get_plugin("greedy")
    arguments["scheduler_settings"] = settings


def _stop_jobs_on_signals(
    workflow: Any, on_signal: Callable[[], None], after_ctrl_c: Callable[[], None]
) -> None:
    """Told to stop, Snakemake waits for the running job, which may be a hung workload."""
    signals_seen: list[int] = []

    def interrupt(number: int, *_: Any) -> None:
        is_first = not signals_seen
        signals_seen.append(number)
        on_signal()
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if any(word.endswith("corewise/workflow/job.py") for word in child.cmdline()):
                    child.kill()
        if number == signal.SIGINT and is_first:
            # Not now: Snakemake would go on to start jobs meanwhile.
            atexit.register(after_ctrl_c)
        raise KeyboardInterrupt

    def install_then(onstart: Callable[[Any], None], log: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(ValueError):  # not in the main thread
                signal.signal(number, interrupt)
        onstart(log)

    # The scheduler sets its own handler when it is made, just before the start hook runs.
    with contextlib.suppress(AttributeError):
        workflow._onstart = functools.partial(install_then, workflow._onstart)


def forget_killed_runs(is_ours: Callable[[str], bool]) -> None:
    """Drop the locks and "incomplete" marks that a killed run left on our files.

    The caller holds the results folder's lock, so no live run owns them; and our files are
    written whole, so none is incomplete.
    """
    for lock in Path(".snakemake/locks").glob("*.lock"):
        lines = lock.read_text(errors="replace").splitlines()
        if any(map(is_ours, lines)):
            lock.unlink()
    marks = Path(".snakemake/incomplete")
    for mark in [path for path in marks.rglob("*") if path.is_file()]:
        encoded = "".join(part.lstrip("@") for part in mark.relative_to(marks).parts)
        with contextlib.suppress(ValueError):
            if is_ours(os.fsdecode(base64.urlsafe_b64decode(encoded))):
                mark.unlink()


def share_resources(workflow: Any, rule: str, other: str) -> None:
    """What a profile sets for one rule then holds for the other too, unless it names that one."""
    by_rule = workflow.resource_settings._parsed_overwrite_resources
    for name in [name for name in by_rule if name.endswith(rule)]:  # a module's may have a prefix
        by_rule.setdefault(name.removesuffix(rule) + other, by_rule[name])
