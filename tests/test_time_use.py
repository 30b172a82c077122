"""Made-up stacks: how their time is shared out, and what the rules make of it."""

from dataclasses import replace

import pytest

from corewise.analyse.facts import Facts, Thread
from corewise.diagnose.diagnosis import diagnose, diagnose_study
from corewise.profile.function_inspection import sampled_s
from corewise.profile.mentions import mentions
from corewise.profile.stacks import Stack
from corewise.profile.time_use import TimeUse
from corewise.records.counters import Counters
from corewise.records.inspection import (
    Frame,
    Inspection,
    LoaderUse,
    ModelUse,
    Operator,
    Repeat,
    Sightings,
    Track,
)
from corewise.records.rounds import ReadBack
from corewise.report.causes import in_words
from corewise.system.source_code import SourceCode
from made_up import cell, machine, outcome, study, work


def own(line, text="work()", **more):
    return Frame("train.py", line, is_own=True, text=text, **more)


def library(file, function=""):
    return Frame(file, 1, function)


CALL = library("torch/nn/modules/module.py", "_call_impl")
NEXT = library("torch/utils/data/dataloader.py", "__next__")
FETCH = library("torch/utils/data/_utils/fetch.py", "fetch")
STEP = library("torch/optim/optimizer.py", "wrapper")
POLL = library("selectors.py", "select")
FORWARD = (own(10), CALL)
BACKWARD = (own(11), library("torch/autograd/__init__.py", "backward"))
COLLECT = (own(13, "gc.collect()"),)
WAITING_FOR_DATA = (own(9), NEXT, POLL)
DECODING = (FETCH, own(3), library("PIL/Image.py"))
MATHS = Operator("aten::addmm", "aten::linear", "64×64", "float32", 0.01, 0.9)


def time_use(*threads, repeats=20, **more):
    """Each thread is its stacks, a tick for each, and all of that comes round again."""
    frames = list(dict.fromkeys(frame for stacks in threads for one in stacks for frame in one))
    stacks = list(dict.fromkeys(one for stacks in threads for one in stacks))
    found = Inspection(
        window_s=3.0,
        step_s=0.1,
        frames=frames,
        stacks=[list(map(frames.index, one)) for one in stacks],
        tracks=[
            Track(at, list(map(stacks.index, one)) * repeats) for at, one in enumerate(threads)
        ],
        cores=[1.0] * len(threads[0]) * repeats,
    )
    return TimeUse(replace(found, **more))


def causes(time, busy=3.9, cores=4, **more):
    given = {"libraries": ["gomp"], "read_back": ReadBack(pools={"torch": cores}), **more}
    facts = Facts(machine(cores), busy, cores, gil_waiters=0.0, time=time, **given)
    return {finding.cause: in_words(finding) for finding in diagnose(facts)}


def shares(time):
    return {line.frame.line: round(line.share, 2) for line in time.whole.lines}


def test_a_wait_goes_to_what_the_workers_do_at_that_moment():
    main = [FORWARD, WAITING_FOR_DATA, WAITING_FOR_DATA, WAITING_FOR_DATA]
    worker = [DECODING, DECODING, DECODING, (POLL,)]
    monitor = [(own(50, "time.sleep(5)"),)] * 4
    time = time_use(main, worker, monitor)
    assert shares(time) == {3: 0.5, 9: 0.25, 10: 0.25}
    assert time.phases["data"] == pytest.approx(0.75)


def test_a_step_inside_the_optimizers_closure_is_not_the_optimizers():
    closure = (own(1), STEP, library("lightning/pytorch/loops.py", "closure"))
    stacks = [closure, (*closure, CALL), (own(1), STEP, library("torch/optim/adam.py"))]
    assert [Stack(one).phase for one in stacks] == ["other", "forward", "optimizer"]


def test_page_faults_stand_below_the_waste_that_brings_them():
    time = time_use([FORWARD, *[COLLECT] * 4])
    found = causes(time, faults_per_s=400_000, system=1.9)
    assert list(found) == ["garbage_collection", "allocator"]
    assert found["garbage_collection"].place.line == 13
    assert 5 < found["garbage_collection"].ceiling < 9


def test_something_that_happened_once_is_not_a_chore_of_every_step():
    saving = (own(20), library("torch/serialization.py", "save"))
    assert "checkpoints" not in causes(time_use([saving] * 30 + [FORWARD] * 70, repeats=1))
    assert "checkpoints" in causes(time_use([saving] * 3 + [FORWARD] * 7))


def test_full_cores_are_saturated_only_by_operators_that_the_model_needs():
    def first(*operators):
        time = time_use([FORWARD, BACKWARD], operators=list(operators))
        return next(iter(causes(time).values()))

    assert first(MATHS).cause == "saturated" and "linear 90%" in first(MATHS).evidence
    assert first(replace(MATHS, name="aten::copy_", within="aten::cat")).cause == "unknown"
    assert first(replace(MATHS, each_s=1e-5, share=0.3)).cause == "small_ops"


@pytest.mark.parametrize(("float32_gain", "cause"), [(5.0, "slow_dtype"), (0.4, "saturated")])
def test_a_dtype_is_blamed_only_where_it_was_timed_as_slow(float32_gain, cause):
    operator = replace(MATHS, dtype="bfloat16", float32_gain=float32_gain)
    assert list(causes(time_use([FORWARD], operators=[operator]))) == [cause]


@pytest.mark.parametrize(("files", "is_named"), [(1, True), (64, False)])
def test_a_data_set_of_files_is_not_one_file_read_again(files, is_named):
    line = own(5, "rows = np.load(path)")
    sightings = Sightings(repeats=[Repeat("open", line, 500, 0.0, files)])
    time = time_use([FORWARD, *[(line,)] * 4], sightings=sightings)
    assert ("reloading" in causes(time)) == is_named


@pytest.mark.parametrize(("in_loop", "is_named"), [(True, True), (False, False)])
def test_one_request_at_a_time_is_no_fault(in_loop, is_named):
    model = ModelUse("Net", [own(10, in_loop=in_loop)], samples=1, batch_gain=8.0)
    time = time_use([FORWARD], sightings=Sightings(models=[model]))
    assert ("one_sample" in causes(time)) == is_named


@pytest.mark.parametrize(
    ("cores", "workers", "advice"),
    [
        (16, 0, "num_workers=8 and call torch.set_num_threads(8)"),
        (16, 4, "num_workers=8"),
        (2, 0, "num_workers=2 and call torch.set_num_threads(1)"),
        (2, 2, "No core is free"),
        (1, 0, "No core is free"),
    ],
)
def test_advice_for_a_slow_loader_stays_within_the_cores(cores, workers, advice):
    threads = [[FORWARD, *[WAITING_FOR_DATA] * 4], [DECODING] * 5]
    if not workers:
        threads = [[FORWARD, *[(own(9), NEXT, *DECODING)] * 4]]
    sightings = Sightings(loaders=[LoaderUse(own(7), workers, items_per_s=100)])
    loaders = [Thread(1 + at, 1.0, is_loader=True) for at in range(workers)]
    found = causes(time_use(*threads, sightings=sightings), max(1, workers), cores, threads=loaders)
    assert advice in found["data_loading"].remedy
    assert [one.place.line for one in found.values() if one.is_timed] == [3, 7]


def test_a_replayed_batch_raises_the_loaders_ceiling():
    sightings = Sightings(replayed_step_s=0.02)
    time = time_use([FORWARD, WAITING_FOR_DATA], sightings=sightings)
    assert causes(time)["data_loading"].ceiling == pytest.approx(5)


def test_a_cause_is_confirmed_by_the_final_rounds_of_a_like_change():
    faulting = Counters(1.0, 3.9, system_s=1.9, faults=400_000, cpus=4)
    today = outcome(
        cell("default"), 3.5, busy=3.9, counters=faulting, read_back=ReadBack(pools={"torch": 4})
    )
    final = outcome(cell("intra_op", 4, allocator="tcmalloc"), 2.3, "confirm")
    [finding] = diagnose_study(study(today, final))
    assert (finding.cause, finding.confirmed) == ("allocator", True)
    assert finding.ceiling == pytest.approx(2.3, rel=0.01)


def test_a_model_built_for_each_item_is_named_in_the_dataset_and_not_at_the_loop():
    building = (own(9), NEXT, FETCH, own(3), library("transformers/auto.py", "from_pretrained"))
    found = causes(time_use([FORWARD, *[building] * 4]))
    assert {name: cause.place.line for name, cause in found.items()} == {"reloading": 3}


def test_a_helper_whose_time_is_spread_over_its_lines_is_one_hot_spot():
    helper = [(own(12), own(line, function="kernel")) for line in (2, 3, 4, 4, 5, 6, 7, 8, 9)]
    [cause] = causes(time_use([FORWARD, *helper])).values()
    assert (cause.cause, cause.place.line) == ("hot_line", 4)
    assert "all of `kernel` takes 90%" in cause.evidence


def test_a_padded_length_is_found_by_its_number(project):
    path = project.write("train.py", "hidden = 512\nTOKENS = 512\n")
    assert mentions(SourceCode(str(project.folder)), [str(path)], 512)["padding"].line == 2


def test_a_line_is_found_by_its_words_and_not_in_comments_or_when_turned_off(project):
    text = """\
        # padding="max_length" was slow
        from torch.autograd import detect_anomaly
        torch.autograd.set_detect_anomaly(False)
        tokens = tokenizer(
            "é", padding="max_length")
    """
    path = project.write("träin.py", text)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    found = mentions(SourceCode(str(project.folder)), [str(path)])
    assert {topic: (str(one), one.text) for topic, one in found.items()} == {
        "padding": ("träin.py:5", '"é", padding="max_length")')
    }


@pytest.mark.parametrize(("each_s", "ceiling"), [(1e-4, 1.23), (2e-5, 2.2), (5e-6, 50)])
def test_larger_operations_would_spare_the_calls_of_tiny_ones(each_s, ceiling):
    time = time_use([FORWARD, BACKWARD], operators=[replace(MATHS, each_s=each_s)])
    found = causes(time, busy=1.0, threads=[Thread(0, 1.0)])["small_ops"]
    assert found.ceiling == pytest.approx(ceiling, rel=0.05)


def test_larger_operations_gain_what_a_batch_was_seen_to():
    seen = Sightings(models=[ModelUse("Net", [own(10)], samples=1, batch_gain=8.0)])
    time = time_use([FORWARD], operators=[MATHS], sightings=seen)
    found = causes(time, busy=1.0, threads=[Thread(0, 1.0)])["small_ops"]
    assert found.ceiling == pytest.approx(8.0)


@pytest.mark.parametrize(("gain", "is_said"), [(1.1, True), (2.6, False)])
def test_a_ceiling_is_not_set_beside_a_test_that_reached_it(gain, is_said):
    facts = Facts(machine(4), 3.9, 4, gil_waiters=0.0, faults_per_s=400_000, system=1.2)
    findings = diagnose(facts, lambda probe: outcome(probe, gain, "probe"))
    [cause] = [in_words(one) for one in findings if one.cause == "allocator"]
    assert cause.prospect.endswith("× as fast.") if is_said else not cause.prospect


@pytest.mark.parametrize(("seconds", "expected_s"), [(0.01, 0.3), (0.15, 1.5), (1, 3), (9, 5)])
def test_short_turns_still_get_enough_samples(seconds, expected_s):
    assert sampled_s(work(seconds=seconds)) == pytest.approx(expected_s)
