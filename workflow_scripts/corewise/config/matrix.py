"""Expands a workload into its pieces of work and their cells."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from corewise.changes import SETTINGS
from corewise.config import variables
from corewise.config.cells import make_cell
from corewise.config.schema import Config, Workload
from corewise.config.secret_words import Hider
from corewise.config.source import Place, Source
from corewise.records.cells import Cell
from corewise.records.modes import SHAPES, ModeChoice, modes_for
from corewise.records.orders import LEAST_USEFUL_ROUNDS, LOOKS, Order
from corewise.records.storage import canonical
from corewise.records.work import Goal, Interpreter, Work

MAX_JOBS = 200_000
MOST_USUAL_MODES = max(len(modes_for(shape).usual) for shape in SHAPES)
# If its start-ups would take more of a tuner's budget, `default` gets the fewest rounds of any use.
DEFAULTS_SHARE = 0.15


def product(choices: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _given(section: Any) -> dict[str, Any]:
    return {name: getattr(section, name) for name in SETTINGS if name in section.model_fields_set}


def _first_rounds(workload: Workload) -> int:
    return LOOKS[0] if workload.rounds == "auto" else int(workload.rounds)


def check_size(source: Source, config: Config) -> None:
    """Refuse by arithmetic alone, before anything is expanded or built."""
    jobs = 0
    for index, workload in enumerate(config.workloads):
        axes = [*workload.sweep.values(), *_given(workload.settings).values(), workload.threads]
        modes = MOST_USUAL_MODES if workload.modes is None else len(workload.modes) or 1
        pythons = len(workload.python or [""])
        jobs += math.prod(map(len, axes)) * modes * pythons * _first_rounds(workload)
        if jobs > MAX_JOBS:
            raise source.error(
                ("workloads", index),
                f"this takes the matrix past the limit of {MAX_JOBS:,} jobs; "
                "shorten `sweep` or `settings`, or let `tune: true` search them",
            )


def check_fit(source: Source, index: int, workload: Workload, modes: ModeChoice) -> None:
    named: list[tuple[Place, str]] = [
        (("modes", at), mode) for at, mode in enumerate(workload.modes or [])
    ]
    named.append((("today", "mode"), workload.today.mode))
    for place, mode in named:
        if mode not in modes.fitting:
            raise source.error(
                ("workloads", index, *place),
                f'mode "{mode}" does not fit {workload.name}, which is {modes.kind}; '
                f"choose from {', '.join(modes.usual)}",
            )


def sweep_params(workload: Workload) -> list[dict[str, Any]]:
    unique = {canonical(values): values for values in product(workload.sweep)}
    return [workload.params | values for values in unique.values()]


def cells(workload: Workload, choice: ModeChoice) -> list[Cell]:
    modes = choice.usual if workload.modes is None else workload.modes
    found = []
    for python in workload.python or [""]:
        found.append(make_cell(python, "default"))
        found += [
            make_cell(python, mode, threads, **settings)
            for mode in modes
            if mode != "default"
            for threads in workload.threads
            for settings in product(_given(workload.settings))
        ]
    return list(dict.fromkeys(found))


def order(work: Work, cell: Cell) -> Order:
    """A tuner's budget is for finding a gain, so its `default` stops by the first look."""
    if not (work.goal.tune and cell == work.default):
        return Order(cell, "matrix", work.rounds, has_looks=work.auto_rounds).placed(work)
    is_dear = work.rounds * work.profile.startup_s > DEFAULTS_SHARE * work.goal.budget_s
    rounds = min(work.rounds, LEAST_USEFUL_ROUNDS) if is_dear else work.rounds
    rounds = 1 if work.finds_steps else rounds  # a script's final rounds need the time more
    return Order(cell, "matrix", rounds).placed(work)


def works(
    workload: Workload,
    interpreters: dict[str, Interpreter],
    shell: Mapping[str, str],
    **where: Any,
) -> Iterator[Work]:
    """One for each sweep value. `where` has the fields of `Work` that the disk decides."""
    sweep = sweep_params(workload)
    today, tune = workload.today, workload.tune
    goal = Goal(
        allow=sorted(set(workload.allow)),
        max_error=workload.max_error,
        diffs=workload.try_,
        max_score_drop=workload.max_score_drop,
    )
    if tune is not None:
        goal = replace(
            goal,
            tune=True,
            goal=tune.goal,
            budget_s=tune.budget / len(sweep),
            max_memory_mb=tune.max_memory_mb,
            max_latency_p95_s=tune.max_latency_p95_s,
        )
    for params in sweep:
        yield Work(
            name=str(workload.name),
            params=canonical(params),
            use=workload.use,
            command=workload.command,
            interpreters=interpreters,
            today=make_cell("", today.mode, today.threads or 0, **_given(today.settings)),
            goal=goal,
            swept=sorted(workload.sweep),
            rounds=_first_rounds(workload),
            auto_rounds=workload.rounds == "auto",
            margin=workload.margin,
            heap=workload.heap,
            # A fork server's heap is not the one that the program would have had.
            fresh=workload.fresh or workload.heap == "off",
            seconds=workload.seconds,
            timeout=workload.timeout,
            steps=workload.steps,
            stop_after=None if workload.stop_after == "auto" else workload.stop_after,
            finds_steps=workload.stop_after == "auto",
            edits_code=_edits_code(workload),
            proves=workload.prove,
            inspects=bool(workload.inspect),
            only_inspects=workload.inspect == "only",
            progress=workload.progress,
            variables=variables.recorded({**shell, **workload.env}),
            env=workload.env,
            secrets=_secrets(workload, shell),
            private=workload.is_private,
            network=workload.has_network,
            **where,
        )


def _edits_code(workload: Workload) -> bool:
    names = [*_given(workload.settings), *_given(workload.today.settings)]
    has_workers = "dataloader" in (workload.modes or ())
    return (
        has_workers or bool(workload.try_) or any(not SETTINGS[one].from_outside for one in names)
    )


def _secrets(workload: Workload, shell: Mapping[str, str]) -> dict[str, str]:
    hider = Hider(shell)
    hider.data(workload.model_dump(include={"command", "params", "sweep", "settings", "today"}))
    return hider.found
