import os
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewise.changes.base import Start
from corewise.config import matrix, variables
from corewise.config.cells import layout_of
from corewise.config.schema import Workload
from corewise.records.modes import modes_for
from corewise.records.orders import Order
from corewise.targets import target_of
from made_up import cell, machine, work


def cells(shape="steps", **keys):
    planned = work(shape, use=None, command="x") if shape == "command" else work(shape)
    return matrix.cells(Workload(use="cpu_loop", **keys), target_of(planned).modes)


def test_settings_at_their_default_or_beside_the_point_merge():
    found = cells(
        modes=["serial", "threading", "multiprocessing"],
        threads=[2],
        settings={"start_method": ["forkserver", "spawn"], "pin": [False]},
    )
    assert found == [
        cell("default"),
        cell("serial"),
        cell("threading", 2),
        cell("multiprocessing", 2),
        cell("multiprocessing", 2, start_method="spawn"),
    ]
    assert (found[0].threads, found[1].threads) == (0, 1)


@pytest.mark.parametrize(
    ("shape", "modes"),
    [
        ("steps", {"intra_op", "threading", "asyncio", "multiprocessing"}),
        ("inputs", {"intra_op", "threading", "multiprocessing"}),
        ("dataset", {"intra_op", "threading", "multiprocessing", "dataloader"}),
        ("training", {"intra_op", "dataloader", "ddp", "hogwild"}),
        ("command", {"intra_op"}),
    ],
)
def test_modes_default_to_those_that_fit(shape, modes):
    assert {found.mode for found in cells(shape)} == modes | {"default"}


@given(
    st.lists(st.sampled_from(modes_for("steps").usual), min_size=1, max_size=4),
    st.lists(st.integers(1, 64), min_size=1, max_size=4),
    st.lists(st.sampled_from(["default", "retain", "tcmalloc"]), min_size=1, max_size=3),
)
def test_the_matrix_is_the_full_product_whatever_the_order(modes, threads, allocators):
    def ids(step):
        found = cells(
            modes=modes[::step], threads=threads[::step], settings={"allocator": allocators[::step]}
        )
        return sorted(Order(each, "matrix", 1).placed(work()).id for each in found)

    assert ids(1) == ids(-1)
    assert len(set(ids(1))) == 1 + len(set(modes)) * len(set(threads)) * len(set(allocators))


@pytest.mark.parametrize(
    ("change", "is_stale"),
    [
        ({"seconds": 1.0}, True),
        ({"steps": 4}, True),
        ({"machine": "another"}, True),
        ({"variables": {"OMP_NUM_THREADS": "1"}}, True),
        ({"env": {"A": "b"}}, True),
        ({"params": '{"a": 1}'}, True),
        ({"rounds": 9, "timeout": 1.0, "folder": "/moved"}, False),
        ({"today": cell("threading", 2)}, False),
    ],
)
def test_a_rounds_path_changes_with_what_could_change_its_timing(change, is_stale):
    order = Order(cell("intra_op", 2), "matrix", 1)
    assert (order.placed(work()).id != order.placed(replace(work(), **change)).id) == is_stale


def test_every_interpreter_is_compared_with_the_first(project):
    pythons = [sys.executable, os.path.realpath(sys.executable)]
    [(planned, orders)] = project.plan({"use": "cpu_loop", "python": pythons, "modes": ["serial"]})
    assert {order.cell.python for order in orders} == set(pythons)
    assert {order.baseline(planned).python for order in orders} == {pythons[0]}


def test_confirmation_never_reuses_a_probes_rounds():
    probe, confirm = (
        Order(cell("intra_op", 2), stage, 1).placed(work()) for stage in ("probe", "confirm")
    )
    assert probe.id != confirm.id


USERS = {"MKL_NUM_THREADS": "1", "OMP_PROC_BIND": "true", "LD_PRELOAD": "/a/libjemalloc.so:/b.so"}


def changes(of, today=None):
    host = machine(allocators={"tcmalloc": "/t.so"})
    return variables.changes(Start(layout_of(of, today or cell("default")), host, "inputs", USERS))


def test_default_keeps_the_users_variables_and_other_modes_replace_them():
    assert changes(cell("default")) == changes(cell("default"), cell("dataloader", 4)) == {}
    changed = changes(cell("intra_op", 4, allocator="tcmalloc"))
    assert changed["MKL_NUM_THREADS"] == changed["OMP_NUM_THREADS"] == "4"
    assert changed["OMP_PROC_BIND"] is None
    assert changed["LD_PRELOAD"] == "/t.so:/b.so"


def test_today_says_what_default_runs():
    shape = layout_of(
        cell("default", allocator="retain"), cell("dataloader", 4, channels_last=True)
    )
    assert (shape.workers, shape.loader_workers, shape.native_threads) == (1, 4, None)
    assert shape.settings == {"allocator": "retain", "channels_last": True}


def test_a_users_module_is_not_taken_for_the_built_in_of_the_same_name(project):
    project.write("loops.py", "def cpu_loop():\n    return {'model': abs, 'inputs': 1}")
    plan = project.plan({"use": "cpu_loop"}, {"use": "loops:cpu_loop", "name": "own"})
    assert [planned.work.profile.shape for planned in plan] == ["steps", "inputs"]
