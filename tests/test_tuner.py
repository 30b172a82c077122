"""The whole sequence of stages, on simulated machines."""

import json
from dataclasses import replace

import pytest

import made_up
from corewise.analyse.study import Outcome
from corewise.config.cells import layout_of
from corewise.diagnose.diagnosis import probe_in_matrix
from corewise.records.orders import Order
from corewise.records.storage import as_stored, from_stored
from corewise.records.work import Goal, Profile
from corewise.report import page, tables
from corewise.report.answer import answer_for
from corewise.tune.loop import Tuner
from simulation import IMPORT_S, Simulation


def speed(cell, cores):
    """Threads scale to about 4 and processes contend for memory, so cores/4 × 4 is the best split.

    channels_last and a better allocator give more together than their product.
    """
    if cell.mode == "default":
        cell = made_up.cell("intra_op", cores, **cell.settings)
    shape, options = layout_of(cell, cell), cell.settings
    workers, threads = shape.workers, shape.native_threads
    rate = threads / (1 + 0.012 * threads * (threads - 1))
    rate *= workers / (1 + 2.2 * (workers - 1) / cores) * min(1, cores / (workers * threads))
    rate *= 0.3 if cell.mode == "threading" else 1
    allocator = {"retain": 1.1, "tcmalloc": 1.3}.get(options.get("allocator"), 1)
    rate *= allocator * (
        (options.get("channels_last", False) and (1.6 if allocator > 1 else 0.97)) or 1
    )
    rate *= {"passive": 0.7}.get(options.get("wait_policy"), 1) * (
        0.9 if "compile" in options else 1
    )
    return rate * (2 if "precision" in options else 1) * (0.85 if "pin" in options else 1)


def tune(cores, seed=0, speed=speed, mode_noise=0.0, compile_s=(30, 0), shape="inputs", **goal):
    machine = made_up.machine(cores, allocators={"tcmalloc": "/t.so"}, memory_mb=1e6)
    profile = Profile(shape, has_model=True, has_images=True, preload=["torch"])
    profile = replace(profile, imports=["torch"], import_s=IMPORT_S, startup_s=IMPORT_S)
    work = made_up.work(profile=profile, goal=Goal(tune=True, **goal))
    simulation = Simulation(work, machine, speed, seed, 0.015, mode_noise, compile_s)
    study = simulation.run()
    return answer_for(study), sum(map(len, simulation.rounds.values())), simulation.spent_s


@pytest.mark.parametrize("seed", range(5))
def test_on_64_cores_it_finds_the_planted_optimum_within_its_budget(seed):
    grid = [
        made_up.cell(
            "multiprocessing",
            2**w,
            threads_per_worker=2**t,
            allocator="tcmalloc",
            channels_last=True,
        )
        for w in range(1, 7)
        for t in range(7)
    ]
    optimum = max(grid, key=lambda cell: speed(cell, 64))
    assert (optimum.threads, optimum.settings["threads_per_worker"]) == (16, 4)
    advice, _, spent_s = tune(64, seed)
    assert advice.best.outcome.cell == optimum
    assert spent_s <= 300


@pytest.mark.parametrize(
    ("gain", "noise", "needs_others"), [(1.4, 0.12, False), (1.12, 0.04, True)]
)
def test_a_gain_that_noise_hides_is_proven_past_the_budget(gain, noise, needs_others):
    def faster_in_processes(cell, cores):
        return gain if cell.mode == "multiprocessing" else 1.0

    def proofs(foreign_cores):
        work = made_up.work(goal=Goal(tune=True, budget_s=20))
        given = {"noise": noise, "foreign_cores": foreign_cores}
        runs = [
            Simulation(work, made_up.machine(2), faster_in_processes, seed, **given)
            for seed in range(10)
        ]
        processes = made_up.cell("multiprocessing", 2)
        return sum(bool(answer_for(run.run(processes)).best) for run in runs)

    quiet, disturbed = proofs(foreign_cores=0.0), proofs(foreign_cores=0.7)
    assert disturbed >= 8 and (quiet < 8) == needs_others


def test_a_layout_and_a_setting_that_spoil_each_other_are_never_combined_untried(monkeypatch):
    def spoiling(cell, cores):
        moves = (cell.mode == "threading") + (cell.settings.get("runtime") == "openvino")
        return (1.0, 1.16, 0.8)[moves]

    # There is time for one trial of each move, and for no more.
    monkeypatch.setattr(Tuner, "_room", lambda tuner: 0 if tuner.gains else 20)
    advice, *_ = tune(2, speed=spoiling)
    assert spoiling(advice.best.outcome.cell, 2) == 1.16


def test_64_times_the_cores_take_under_twice_the_rounds():
    few, many = (tune(cores, budget_s=1e5)[1] for cores in (8, 512))
    assert few < many < 2 * few


def test_a_small_budget_is_kept():
    advice, _, spent_s = tune(8, budget_s=90)
    assert advice.best and spent_s <= 90


@pytest.mark.parametrize("budget_s", [230, 260, 300])
def test_the_budget_is_kept_when_the_winner_compiles_again_in_every_round(budget_s):
    def compiling_pays(cell, cores):
        return speed(cell, cores) * (2 if "compile" in cell.settings else 1)

    advice, _, spent_s = tune(2, speed=compiling_pays, compile_s=(28, 17), budget_s=budget_s)
    assert "compile" in advice.best.outcome.cell.settings
    assert spent_s <= 0.95 * budget_s  # Snakemake's stages and the report take the rest


@pytest.mark.parametrize("seed", range(16))
def test_the_race_finds_a_gain_that_is_smaller_than_the_noise_against_one_thread(seed):
    def slight(cell, cores):
        gain = 1.08 if cell.settings.get("allocator") == "tcmalloc" else 1
        loss = 0.5 if cell.settings.keys() - {"allocator", "pin"} else 1
        return (2 if cell.mode == "multiprocessing" else 1) * gain * loss

    chosen = tune(2, seed, speed=slight, mode_noise=0.08)[0].best.outcome.cell
    assert (chosen.mode, chosen.settings.get("allocator")) == ("multiprocessing", "tcmalloc")


def test_a_small_gain_gets_more_final_rounds_than_a_large_one():
    def rounds_for(gain):
        def one_change_pays(cell, cores):
            rate = 1.5 if cell.mode in ("default", "intra_op") else 1
            rate *= gain if cell.settings.get("allocator") == "tcmalloc" else 1
            return rate * (0.5 if cell.settings.keys() - {"allocator"} else 1)

        advice, _, spent_s = tune(2, speed=one_change_pays)
        assert spent_s <= 0.95 * 300
        return len(advice.best.outcome.rounds)

    assert rounds_for(1.1) > rounds_for(2.0)


def test_the_first_releases_duels_are_shown_apart_from_the_rounds_against_one_thread():
    leader = made_up.cell("intra_op", 2)
    order = Order(made_up.cell("intra_op", 2, pin=True), "tune", 5, leader=leader)
    assert from_stored(Order, json.loads(json.dumps(as_stored(order)))) == order
    duel = Outcome(order, made_up.rounds(1.1))
    study = made_up.study(made_up.outcome(made_up.cell("default"), 1.0), duel)
    assert {outcome.order.against for outcome in study.cells} == {"serial"}
    rows = tables.timings([study]).to_pandas().dropna(subset="leader_settings")
    assert set(zip(rows.against, rows.leader_settings, strict=True)) == {("leader", "{}")}
    assert "Over the leader" in page.render([answer_for(study)])


def test_limits_goal_and_allow_are_honoured():
    assert tune(16, max_memory_mb=250)[0].best.outcome.own.memory_mb <= 250
    assert tune(16, goal="latency")[0].best.outcome.cell.mode == "intra_op"
    assert tune(16, allow=["precision"])[0].best.outcome.cell.settings["precision"] == "int8"
    advice = tune(16)[0]
    assert "precision" not in advice.best.outcome.cell.settings
    assert any(outcome.output_error == 0.05 for outcome in advice.study.cells)


def test_two_moves_that_stand_in_for_each_other_are_not_both_dropped():
    def either_will_do(cell, cores):
        has_one = cell.settings.get("allocator") == "retain" or "channels_last" in cell.settings
        return (1.15 if has_one else 1) * (1 if cell.mode in ("default", "intra_op") else 0.5)

    assert len(tune(2, speed=either_will_do)[0].best.outcome.cell.settings) == 1


MACHINES = {
    4: {"physical_cores": 2},
    16: {"physical_cores": 8},
    128: {"physical_cores": 64, "nodes": 2},
}


@pytest.mark.parametrize("cpus", MACHINES)
def test_with_smt_numa_and_noise_it_ends_near_the_best_in_nine_of_ten_seeds(cpus):
    given = {"allocators": {"tcmalloc": "/t.so"}, "memory_mb": 1e6, **MACHINES[cpus]}
    machine = made_up.machine(cpus, **given)
    cores = machine.physical_cores

    def on_this_machine(cell, _):
        """A second thread on a core adds nothing, and a pool across two nodes loses a third."""
        threads = layout_of(cell, cell).native_threads or cores
        return speed(cell, cores) * (2 / 3 if threads > cores // machine.nodes else 1)

    powers = [2**n for n in range(8)]
    best = {"allocator": "tcmalloc", "channels_last": True}
    grid = [made_up.cell("intra_op", threads, **best) for threads in powers]
    grid += [
        made_up.cell("multiprocessing", workers, threads_per_worker=threads, **best)
        for workers in powers
        for threads in powers
    ]
    top = max(on_this_machine(cell, cpus) for cell in grid)
    profile = Profile("inputs", has_model=True, has_images=True, preload=["torch"])
    profile = replace(profile, imports=["torch"], import_s=IMPORT_S, startup_s=IMPORT_S)
    work, near = made_up.work(profile=profile, goal=Goal(tune=True)), 0
    for seed in range(10):
        # Paired rounds of a small CNN differ by about 6% from launch to launch.
        simulation = Simulation(work, machine, on_this_machine, seed, noise=0.06 / 2**0.5)
        chosen = answer_for(simulation.run()).best.outcome.cell
        near += on_this_machine(chosen, cpus) >= 0.95 * top
        assert simulation.spent_s <= work.goal.budget_s
    assert near >= 9


def test_a_tuner_takes_the_probe_with_one_thread_from_the_rounds_of_default():
    default = made_up.outcome(made_up.cell("default"), 0.5)
    tuned = made_up.study(default, goal=Goal(tune=True))
    assert probe_in_matrix(tuned, made_up.cell("intra_op", 1)).ratio.value == pytest.approx(
        2, rel=1e-3
    )
    assert probe_in_matrix(tuned, made_up.cell("intra_op", 2)) is None
    assert probe_in_matrix(made_up.study(default), made_up.cell("intra_op", 1)) is None
