"""The timings and the summary, with the columns and types that the results format promises."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from corewise.analyse.study import Outcome, Study
from corewise.records.storage import FORMAT_VERSION, as_stored

TEXT, WHOLE, REAL = pa.string(), pa.int64(), pa.float64()
KEY = {
    **dict.fromkeys(("machine", "workload", "params", "python", "mode"), TEXT),
    "threads": WHOLE,
    "settings": TEXT,
}
TIMINGS = {
    **KEY,
    "stage": TEXT,
    "against": TEXT,
    "leader_settings": TEXT,
    "round": WHOLE,
    "turn": WHOLE,
    "side": TEXT,
    "started_at": pa.timestamp("us", tz="UTC"),
    "steps": WHOLE,
    **dict.fromkeys(("items", "wall_s", "cpu_s", "data_wait_s", "loss"), REAL),
    "cycle_steps": WHOLE,
}
SUMMARY = {
    **KEY,
    "status": TEXT,
    "reason": TEXT,
    "rounds": WHOLE,
    **dict.fromkeys(("items_per_s", "speedup", "speedup_low", "speedup_high", "cores_busy"), REAL),
    **dict.fromkeys(("latency_p50_s", "latency_p95_s", "startup_s", "memory_mb"), REAL),
    "output_error": REAL,
    "python_version": TEXT,
    "gil": pa.bool_(),
    "torch_version": TEXT,
    "stage": TEXT,
    "unit": TEXT,
    "cycle_steps": WHOLE,
}


def _key(study: Study, outcome: Outcome) -> dict[str, Any]:
    work = study.work
    key = {"machine": study.machine.label, "workload": work.name, "params": work.params}
    order = outcome.order
    how = {"stage": order.stage, "cycle_steps": order.cycle_steps or None}
    return {**key, **as_stored(outcome.cell), **how}


def _timing_rows(study: Study, outcome: Outcome) -> Iterator[dict[str, Any]]:
    order = outcome.order
    key = {**_key(study, outcome), "against": order.against}
    key["leader_settings"] = order.leader and order.leader.settings_json
    for found in outcome.rounds:
        rows = []
        for name, side in (("baseline", found.baseline), ("cell", found.cell)):
            for turn in side.turns if side else ():
                started_at = datetime.fromtimestamp(turn.started_at, UTC)
                place = {"round": found.number, "turn": turn.number, "side": name}
                rows.append({**key, **vars(turn), **place, "started_at": started_at})
        yield from sorted(rows, key=lambda row: row["turn"])


def _summary_row(study: Study, outcome: Outcome) -> dict[str, Any]:
    row = {**_key(study, outcome), "status": outcome.status, "rounds": len(outcome.own.records)}
    if failure := outcome.failure:
        reason = failure.reason
        if failure.status == "failed" and failure.log_tail:
            reason += f"\nThe end of its log:\n{failure.log_tail}"
        return {**row, "reason": reason}
    own, ratio = outcome.own, outcome.ratio
    return {
        **row,
        "unit": study.target.unit,
        "items_per_s": own.rate.value,
        "speedup": ratio.value,
        "speedup_low": ratio.low,
        "speedup_high": ratio.high,
        "cores_busy": own.cores_busy,
        "latency_p50_s": own.latency_p50_s,
        "latency_p95_s": own.latency_p95_s,
        "startup_s": outcome.startup_s,
        "memory_mb": own.memory_mb,
        "output_error": outcome.output_error,
        "python_version": own.read_back.python_version,
        "gil": own.read_back.gil,
        "torch_version": own.read_back.torch_version,
    }


def as_table(rows: Iterable[dict[str, Any]], columns: dict[str, Any]) -> Any:
    schema = pa.schema(columns, metadata={"format_version": str(FORMAT_VERSION)})
    return pa.Table.from_pylist(list(rows), schema)


def timings(studies: Iterable[Study]) -> Any:
    measured = ((study, o) for study in studies for o in (*study.outcomes, *study.aside))
    return as_table((row for study, o in measured for row in _timing_rows(study, o)), TIMINGS)


def summary(studies: Iterable[Study]) -> Any:
    return as_table((_summary_row(study, o) for study in studies for o in study.cells), SUMMARY)
