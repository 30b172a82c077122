"""Real scripts are rehearsed: by themselves, and through the commands."""

import re
import sys
from dataclasses import replace

import pytest

from corewise.config.cells import make_cell
from corewise.measure.program import prepare
from corewise.measure.target import Contender
from corewise.processes.log import Log
from corewise.records.orders import Order
from corewise.rehearse import quality
from corewise.rehearse.cuts import as_mapped, as_text
from corewise.rehearse.run import rehearse
from corewise.rehearse.same_results import compare
from corewise.system.machine import read_host
from corewise.targets import target_of
from project import COREWISE, ROOT


def rehearsed(project, command, original=None, timeout=120, **keys):
    [(work, _)] = project.plan({"command": command, **keys})
    cuts = as_text(as_mapped(original)) if original else ""
    program = prepare(Contender(target_of(work), work.default), read_host())
    order = Order(work.default, "map", 1, timeout=timeout, cuts=cuts)
    [record] = rehearse([program], [Log()], order, 1, has_quota=False)
    return record.rehearsal


PLAIN = """
    import sys, time
    from helper import evaluate
    for epoch in range(100):
        began = time.time()
        for step in range(1000):
            time.sleep(0.06)
            print("step", step, "loss", 1 / (1 + step))
        print("score", evaluate(sys.argv[1:]), "after", time.time() - began, "s")
    open("model.txt", "w").write("barely trained")
    """
HELPER = "def evaluate(flags):\n    return 1.0 if flags else 0.29\n"


@pytest.mark.parametrize(
    "python", [sys.executable, pytest.param(".pythons/3.9/bin/python", marks=pytest.mark.slow)]
)
@pytest.mark.sleeps
def test_a_cut_run_never_writes_for_real_and_its_prints_are_compared(project, python):
    project.write("train.py", PLAIN)
    project.write("helper.py", HELPER)
    project.write("model.txt", "real")
    command = f"{ROOT / python} train.py"
    original = rehearsed(project, command, writes="real")
    assert (project.folder / "model.txt").read_text() == "real" and original.files == ["model.txt"]
    assert [(loop.place, loop.length) for loop in original.loops] == [
        ("train.py:6", 1000),
        ("train.py:4", 100),
    ]
    before, after = (rehearsed(project, one, original) for one in (command, f"{command} other"))
    found = compare(before, [], after)
    assert found.reason == "train.py:9 prints 0.29, and the changed version 1"


def test_a_script_that_fails_when_it_skips_ahead_is_only_stopped(project):
    code = "import time\nseen = []\nfor at in range(1000):\n"
    project.write("t.py", code + "    seen.append(at); time.sleep(0.1); print(seen[at])\n")
    found = rehearsed(project, "python t.py")
    assert (found.failure, found.cuts.level) == ("", 1)


@pytest.mark.parametrize(
    ("code", "said"),
    [("import time; print(1); time.sleep(60)", "had not ended after 1 s"), ("1 / 0", "ZeroDiv")],
)
def test_a_script_with_no_last_line_gets_a_reason(project, code, said):
    project.write("t.py", code)
    assert said in rehearsed(project, "python t.py", timeout=1).failure


def test_a_printed_secret_is_not_stored_as_a_number(project):
    project.write("t.py", "import os; print('key', os.environ['API_KEY'], 'sum', 123456789)")
    found = rehearsed(project, "python t.py", env={"API_KEY": "9876543210"})
    assert [sample.numbers for sample in found.samples] == [[123456789]]


SCALES_ITS_GRADIENTS = """
    import sys, torch
    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    for _ in range(5):
        output = model(torch.ones(4, 8))
        output.register_hook(lambda gradient: gradient * (1.1 if sys.argv[1:] else 1))
        output.square().mean().backward()
        optimizer.step()
    """


@pytest.mark.slow
def test_a_change_that_spoils_gradients_and_leaves_the_loss_alone_is_caught(project):
    project.write("t.py", SCALES_ITS_GRADIENTS)
    original = rehearsed(project, "python t.py")
    before, after = (rehearsed(project, f"python t.py {how}", original) for how in ("", "scaled"))
    assert "the gradient that SGD gets differs by" in compare(before, [], after).reason


HANDS_BACK_ITS_INPUTS = """
    import sys, torch
    class Encoder(torch.nn.Embedding):
        def forward(self, features):
            vectors = super().forward(features["ids"])
            return {**features, "vectors": vectors.round() if sys.argv[1:] else vectors}
    model, ids = Encoder(50, 64).eval(), torch.arange(50)
    for _ in range(100):
        with torch.no_grad():
            model({"ids": ids, "types": ids, "mask": ids})
    """


def test_token_ids_among_a_models_outputs_do_not_hide_a_change_to_its_vectors(project):
    project.write("embed.py", HANDS_BACK_ITS_INPUTS)
    original = rehearsed(project, "python embed.py")
    before, after = (rehearsed(project, f"python embed.py {how}", original) for how in ("", "r"))
    assert compare(before, [], after).verdict == "different"
    # Rounding adds a twelfth to a variance of 1, which gives 0.96.
    cosine = re.search(r"about ([\d.]+\d)", quality.in_words(before, after, None))[1]
    assert 0.92 < float(cosine) < 0.985


LEARNS_LATE = """
    import time, torch
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(100_000):
        output = model(torch.ones(4))
        time.sleep(0.002)
        if step > 600:
            output.square().sum().backward()
            optimizer.step()
    """


def test_a_loop_is_not_cut_before_its_training_begins(project):
    project.write("dqn.py", LEARNS_LATE)
    found = rehearsed(project, "python dqn.py")
    assert found.counts["updates by SGD"] >= 48 and found.loops[0].length == 100_000


LIBRARIES = {
    "Lightning": """
        import lightning
        class Task(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.net = torch.nn.Linear(4, 1)
            def training_step(self, batch):
                return self.net(batch["x"]).square().mean()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.01)
        lightning.Trainer(max_epochs=500).fit(Task(), torch.utils.data.DataLoader(data))
        """,
    "Trainer": """
        from transformers import Trainer, TrainingArguments
        class Net(torch.nn.Linear):
            def forward(self, x):
                return {"loss": super().forward(x).square().mean()}
        options = TrainingArguments("out", num_train_epochs=500)
        Trainer(Net(4, 1), options, train_dataset=data).train()
        """,
}


@pytest.mark.slow
@pytest.mark.parametrize("code", LIBRARIES.values(), ids=LIBRARIES)
def test_a_librarys_training_loop_is_cut_too(project, code):
    data = '\n        import torch\n        data = [{"x": x} for x in torch.randn(50_000, 4)]'
    project.write("t.py", f'{data}{code}torch.save(data[0], "last.pt")')
    original = rehearsed(project, "python t.py")
    assert (original.failure, "last.pt" in original.files) == ("", True)
    once, again = (rehearsed(project, "python t.py", original) for _ in range(2))
    assert compare(once, [], again).verdict == "identical"


VALIDATES = """
    import time, torch
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(10):
        for step in range(2000):
            model.train()(torch.randn(2, 4)).sum().backward()
            optimizer.step()
            time.sleep(0.02)
        with torch.no_grad():
            for batch in range(8000):
                model.eval()(torch.randn(2, 4))
                time.sleep(0.05)
    """


@pytest.mark.slow
def test_why_maps_the_job_and_finds_a_validation_that_its_first_steps_never_meet(project):
    project.write("train.py", VALIDATES)
    output = project.run("why", "--", "python", "train.py", command=COREWISE)
    [advice] = project.advice()
    parts = {part["part"]: (part["line"], part["count"]) for part in advice["job"]["parts"]}
    assert (parts["training"], parts["evaluation"]) == ((6, 20_000), (11, 80_000))
    assert advice["job"]["seconds"] > 4000 and "The whole job takes about" in output
    assert (advice["causes"][0]["cause"], advice["causes"][0]["line"]) == ("validation", 11)


@pytest.mark.slow
def test_a_policy_that_plays_between_updates_is_no_evaluation(project):
    project.write("train.py", VALIDATES.replace(".eval()", "").replace("range(10)", "range(1)"))
    names = {part.name for part in rehearsed(project, "python train.py").parts}
    assert "inference" in names and "evaluation" not in names


SLOWS_EVALUATION = """
    import os, time
    is_changed = os.getenv("OMP_NUM_THREADS") == "1"
    for epoch in range(50):
        for step in range(300):
            time.sleep(0.02 if is_changed else 0.06)
            print("step", step, flush=True)
        for batch in range(1000):
            time.sleep(0.06 if is_changed else 0.01)
            print("checked", batch, flush=True)
    """


@pytest.mark.slow
@pytest.mark.sleeps
def test_quicker_steps_with_a_much_slower_evaluation_are_not_recommended(project):
    project.write("train.py", SLOWS_EVALUATION)
    workload = {"command": "python train.py", "progress": "^step", "stop_after": 0.8}
    project.config({**workload, "modes": ["serial"]}, rounds=3)
    output = " ".join(project.run().split())
    assert project.advice()[0]["best"] is None and re.search(r"is slower: .* ran 0\.\d+×", output)


SPOILT_LATER = """
    import gc, time, torch
    torch.manual_seed(0)
    torch.autograd.set_detect_anomaly(True)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(10_000):
        model(torch.randn(2, 4)).sum().backward()
        optimizer.step()
        time.sleep(0.1 if torch.is_anomaly_enabled() else 0.02)
        gc.collect()
    print("score", 0.29 if torch.is_anomaly_enabled() else 1.0)
    """


@pytest.mark.slow
@pytest.mark.sleeps
def test_a_change_that_spoils_the_last_line_is_left_out_and_the_rest_is_offered(project):
    project.write("train.py", SPOILT_LATER)
    both = {"anomaly_detection": False, "gc_collect": False}
    workload = {"command": "python train.py", "stop_after": "auto", "modes": "serial"}
    project.config({**workload, "settings": both}, rounds=4)
    project.run()
    [advice] = project.advice()
    assert advice["best"]["settings"] == {"gc_collect": False}
    assert advice["best"]["results"]["verdict"] in ("identical", "rounding")
    assert "train.py:12 prints 0.29, and the changed version 1" in " ".join(advice["warnings"])


ATTENDS = """
    import torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.MultiheadAttention(32, 4, batch_first=True)
        def forward(self, x):
            mixed, _ = self.layer(x, x, x)
            return mixed
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(10_000):
        model(torch.randn(2, 900, 32)).square().mean().backward()
        optimizer.step()
    """


@pytest.mark.slow
def test_dropped_attention_weights_are_found_and_patched(project):
    project.write("train.py", ATTENDS)
    [(work, _)] = project.plan({"command": "python train.py", "stop_after": "auto"})
    spared = make_cell("", "default", attention_weights=True)
    found = project.measure(work, spared, "confirm")
    assert "+        mixed, _ = self.layer(x, x, x, need_weights=False)" in found.cell.patch.diff
    assert project.measure(work, spared).output_error < found.tolerance
    project.run("why", "--", "python", "train.py", command=COREWISE)
    causes = {cause["cause"]: cause["line"] for cause in project.advice()[0]["causes"]}
    assert causes["attention_weights"] == 8


def test_a_script_may_print_and_save_the_value_of_a_flag_that_a_change_sets(project):
    code = """
        import sys
        print("step", 0.5)
        options = f"channels_last: {'--channels-last' in sys.argv}, seed: {len(sys.argv) // 3 * 7}"
        print(options, file=open("options.yaml", "w"))
        """
    project.write("t.py", code)
    original = rehearsed(project, "python t.py")
    original = replace(original, cuts=replace(original.cuts, options=["channels-last"]))
    before, flagged, reseeded = (
        rehearsed(project, f"python t.py {flags}", original)
        for flags in ("", "--channels-last", "--channels-last other")
    )
    assert compare(before, [], flagged).verdict == "identical"
    assert compare(before, [], reseeded).reason == "what it writes to options.yaml differs"
