"""Real workers, against what the workloads themselves wrote down."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from corewise.measure import round as round_module
from corewise.records.work import Profile
from made_up import cell
from project import WORKLOADS


def tallied(project, function, shape=None, **params):
    """The work, planned by hand where a survey would cost a torch import."""
    [(work, _)] = project.plan({"use": "cpu_loop"})
    profile = Profile(shape, preload=["numpy", "torch"]) if shape else work.profile
    interpreters = {"": replace(work.interpreters[""], profile=profile)}
    use = f"{WORKLOADS}/tallied.py:{function}"
    return replace(work, use=use, params=json.dumps(params), interpreters=interpreters)


def notes(project):
    return [line.split() for line in (project.folder / "log").read_text().splitlines()]


@pytest.mark.parametrize(
    ("mode", "processes", "threads"),
    [
        ("default", 1, 1),
        ("serial", 1, 1),
        ("intra_op", 1, 1),
        ("threading", 1, 3),
        ("asyncio", 1, 1),
        ("multiprocessing", 3, 3),
    ],
)
@pytest.mark.usefixtures("real_writes")
def test_each_mode_does_exactly_the_steps_that_it_reports(project, mode, processes, threads):
    found = project.measure(tallied(project, "steps", log="log"), cell(mode, 3))
    assert found.status == "ok", found.reason
    lines = notes(project)
    assert len(lines) == found.baseline.total_steps + found.cell.total_steps
    assert len({pid for pid, *_ in lines}) == 1 + processes
    assert len({(pid, thread) for pid, thread, _ in lines}) == 1 + threads
    assert sum(kind == "async" for *_, kind in lines) == found.cell.total_steps * (
        mode == "asyncio"
    )
    assert all(turn.items == 3 * turn.steps for turn in found.cell.turns)


def test_fixed_steps_are_shared_among_the_workers(project):
    found = project.measure(
        replace(tallied(project, "steps", log="log"), steps=4), cell("threading", 3)
    )
    assert {turn.steps for turn in [*found.cell.turns, *found.baseline.turns]} == {4}


def test_an_async_function_is_awaited_even_by_a_thread_that_takes_no_checked_step(project):
    found = project.measure(tallied(project, "only_async"), cell("threading", 6))
    assert found.output_error == 0
    assert min(found.cell.latencies_s + found.baseline.latencies_s) >= 0.0009


@pytest.mark.parametrize("mode", ["dataloader", "ddp", "hogwild"])
@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_training_modes_do_their_steps_even_after_a_threaded_op_in_the_build(project, mode):
    found = project.measure(tallied(project, "training", "training", log="log"), cell(mode, 2))
    assert found.status == "ok", found.reason
    sizes = Counter(int(size) for *_, size in notes(project))
    serial, own = found.baseline.total_steps, found.cell.total_steps
    assert sizes == ({8: serial, 4: 2 * own} if mode == "ddp" else {8: serial + own})
    assert all(turn.items == 8 * turn.steps and turn.loss > 0 for turn in found.cell.turns)
    if mode == "ddp":
        import torch

        from corewise.worker.workloads.models import torch_training

        torch.manual_seed(0)
        untrained = torch_training("mlp")["model"].state_dict()
        first, *others = map(torch.load, project.folder.glob("log.*.pt"))
        assert len(others) == 2
        assert not torch.allclose(first["0.weight"], untrained["0.weight"], atol=1e-4)
        for weights in others:
            torch.testing.assert_close(weights, first, rtol=0, atol=1e-6)
        assert found.output_error < 1e-5


@pytest.mark.parametrize("mode", ["threading", "multiprocessing"])
@pytest.mark.slow
def test_inference_workers_run_in_inference_mode_with_the_threads_asked_for(project, mode):
    found = project.measure(
        tallied(project, "inference", "inputs"), cell(mode, 2, threads_per_worker=3)
    )
    assert found.status == "ok", found.reason
    assert (found.baseline.read_back.pools["torch"], found.cell.read_back.pools["torch"]) == (1, 3)
    assert found.cell.turns[0].items == 300 * found.cell.turns[0].steps
    assert found.output_error < 1e-5


@pytest.mark.parametrize("stream", ["sharded", "repeated"])
@pytest.mark.slow
def test_an_iterable_dataset_that_does_not_shard_itself_is_noticed(project, stream):
    found = project.measure(
        tallied(project, "inference", "dataset", stream=stream), cell("dataloader", 2)
    )
    assert found.cell.unsharded == (stream == "repeated")


@pytest.mark.usefixtures("real_writes")
def test_sides_that_do_not_fit_in_memory_together_run_one_after_the_other(project, monkeypatch):
    monkeypatch.setattr(round_module, "available_memory_mb", lambda: 1.0)
    found = project.measure(tallied(project, "steps", log="log"), cell("serial"))
    assert (found.status, found.paired) == ("ok", False)
    pids = [pid for pid, *_ in notes(project)]
    assert pids == [pids[0]] * found.baseline.total_steps + [pids[-1]] * found.cell.total_steps


@pytest.mark.usefixtures("real_writes")
def test_the_resting_side_is_suspended_with_children_that_left_its_session(project):
    project.write(
        "w.py",
        """
        import os, subprocess, psutil

        def build():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            open(f"{child.pid}.child", "w").close()

            def step():
                pids = [int(name[:-6]) for name in os.listdir() if name.endswith(".child")]
                states = sorted(psutil.Process(p).status() for p in pids if psutil.pid_exists(p))
                print(*states, file=open("log", "a"))

            return step
        """,
    )
    [(work, _)] = project.plan({"use": "w.py:build"})
    assert project.measure(work, cell("serial")).status == "ok"
    assert Counter(map(tuple, notes(project))).most_common(1)[0][0] == ("sleeping", "stopped")


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("None", "the workload returned NoneType"),
        ("{'inputs': 1}", "lacks ['model']"),
        ("{'step': print, 'item': 1}", "has ['item']"),
        ("{'step': print, 'items': 0}", "must be a whole number"),
    ],
)
def test_a_wrong_shape_is_explained(project, returned, message):
    project.write("w.py", f"def build():\n    return {returned}")
    [(work, _)] = project.plan({"use": "w.py:build"})
    assert message in work.profile.failure


def test_default_keeps_a_variable_that_the_workload_sets_before_its_import(project):
    project.write(
        "w.py",
        """
        def build():
            import os
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            import numpy
            drawn = numpy.random.rand(3)
            return lambda: drawn
        """,
    )
    [(work, _)] = project.plan({"use": "w.py:build"})
    today, forced = (project.measure(work, of) for of in (work.default, cell("intra_op", 2)))
    assert (today.cell.read_back.pools, today.output_error) == ({"openblas": 1}, 0)
    assert forced.cell.read_back.overrides == ["openblas"]


def test_one_bad_sweep_value_does_not_condemn_the_others(project):
    [(bad, orders), (good, _)] = project.plan(
        {"use": "cpu_loop", "sweep": {"iterations": ["x", 5]}}
    )
    assert (good.profile.shape, len(orders)) == ("steps", 5)
    assert [project.measure(w, w.serial).status for w in (bad, good)] == ["failed", "ok"]


def test_the_users_modules_are_not_hidden_by_ours(project):
    project.write("settings.py", "MINE = True")
    project.write("pkg/mod.py", "import settings\ndef build():\n    return lambda: settings.MINE")
    [(work, _)] = project.plan({"use": "pkg.mod:build"})
    assert work.profile.shape == "steps"
    assert {name.rpartition("/")[2] for name in work.files} == {"settings.py", "mod.py"}


@pytest.mark.parametrize(
    "model", ["mlp", pytest.param("cnn", marks=pytest.mark.slow), "lstm", "transformer"]
)
def test_built_in_models_infer_and_learn(model):
    import torch

    from corewise.worker.workloads.models import torch_inference, torch_training

    torch.manual_seed(0)
    torch.set_num_threads(1)
    inference = torch_inference(model, 3)
    assert inference["model"](inference["inputs"]).shape == (3, 10)
    workload, losses = torch_training(model), []
    optimizer = workload["optimizer"](workload["model"].parameters())
    for start in range(0, 8 * 50, 8):
        inputs, target = workload["dataset"][start : start + 8]
        optimizer.zero_grad()
        losses.append(workload["loss"](workload["model"](inputs), target))
        losses[-1].backward()
        optimizer.step()
    assert sum(losses[-10:]) < 0.95 * sum(losses[:10])
