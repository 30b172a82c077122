"""Steps from lines of output, cycles among steps, and windows over both. Nothing runs."""

import itertools

import pytest

from corewise.measure.window import planned
from corewise.records.orders import Order
from corewise.records.steps import Cycle, Steps
from corewise.records.work import Profile
from corewise.steps.cycles import Stretch, find_cycle, first_pause
from corewise.steps.sources import LineSource, StepSource
from corewise.steps.windows import common_window
from corewise.worker.script.lines import Splitter
from made_up import cell


def counts(*lines):
    found = LineSource("progress", "", 0)
    found.lines = [(line, at) for at, line in enumerate(lines)]
    return found.as_source().counts


@pytest.mark.parametrize(
    ("form", "values", "expected"),
    [
        ("Train:  0%| | {}/1000000 [00:01<2:45:10, 99.7it/s]", [0, 9, 9, 30], [1, 10, 31]),
        ("Train Epoch: 1 [{}/1920 (33%)] Loss: 0.31", [0, 640, 1280, 0], [1, 641, 1281, 1921]),
        ("epoch 3 step {} loss 0.5", [98, 99, 0, 1], [1, 2, 3, 4]),
        ("12:00:01 INFO {{'global_step': {}}}", [137, 251, 300], [1, 115, 164]),
        ("done {:,} items", [1000, 2000, 3000], [1, 1001, 2001]),
        ("2026/12/26 loss {}", [5, 70, 900], [1, 2, 3]),
        ("took 0.{} s, 5 items left", [5, 70, 900], [1, 2, 3]),
        ("epoch {} going", [0, 0, 0, 0, 1, 1], [1, 2, 3, 4, 5, 6]),
    ],
)
def test_a_line_is_read_by_its_counter_and_by_no_other_number(form, values, expected):
    assert counts(*map(form.format, values)) == expected


def test_lines_may_be_split_coloured_or_redrawn():
    splitter = Splitter()
    chunks = ["\x1b[32mst", "ep 1\r\nother\n", "\rstep 2", "\rstep 3"]
    assert list(map(splitter.feed, chunks)) == [[], ["step 1", "other"], ["step 2"], ["step 3"]]


def seconds(count, step_s=0.01, pause_s=0.8, every=100):
    return [step_s + (pause_s if at % every == 0 else 0) for at in range(1, count + 1)]


def cycle_of(durations):
    return find_cycle([Stretch(1, each) for each in durations])


def test_a_pause_that_comes_round_is_a_cycle():
    cycle = cycle_of(seconds(250))
    assert (cycle.steps, cycle.pause_s, cycle.share) == pytest.approx((100, 0.8, 0.8 / 1.8))
    assert cycle_of(seconds(120)).steps == 0


def test_a_pause_begins_with_its_first_slow_step():
    """As when a loader's second worker is ready later than its first."""
    durations = seconds(250)
    assert first_pause([Stretch(1, each) for each in durations]) == (99, 99)
    durations[100] = 0.3
    assert first_pause([Stretch(1, each) for each in durations]) == (99, 100)


def test_pauses_on_both_sides_of_the_least_length_make_one_cycle():
    durations = seconds(200, pause_s=0.2, every=20)
    durations[19] = durations[159] = 0.3
    assert cycle_of(durations).steps == 20


@pytest.mark.parametrize(
    "durations",
    [
        [0.2, 0.4, 0.3, 0.2] * 9,
        seconds(300, pause_s=0.1),
        [0.01] * 20 + [0.5, 0.5] + [0.01] * 300,
        [1.0 - 0.01 * at for at in range(90)],
    ],
    ids=["noisy", "brief", "once", "drifting"],
)
def test_these_make_no_cycle(durations):
    assert cycle_of(durations) is None


def stopped_after(stop_s, slowness):
    times = itertools.accumulate((slowness * each for each in seconds(1000)), initial=0.0)
    times = [at for at in times if at < stop_s]
    return StepSource("progress", "", 0, list(range(1, len(times) + 1)), times)


@pytest.mark.parametrize(("stop_s", "last", "cycle_steps"), [(2.1, 100, 0), (5.0, 201, 100)])
def test_runs_that_the_clock_stopped_are_cut_to_the_same_steps(stop_s, last, cycle_steps):
    quick, slow = stopped_after(stop_s, 1.0), stopped_after(stop_s, 1.2)
    window = common_window([quick, slow])
    assert (window.first, window.last, window.cycle.steps) == (1, last, cycle_steps)
    assert window.seconds(quick) / window.seconds(slow) == pytest.approx(1 / 1.2)


def window(stage="confirm", step_s=0.1, **facts):
    steps = Steps("optimizer", **{"warm_up": 2, "seen": 1000, **facts})
    return planned(
        steps, Profile(step_s=step_s, steps=steps), Order(cell("serial"), stage, 1), 0.5, 0.05
    )


def test_a_window_has_whole_cycles_whole_bursts_and_no_step_that_was_not_seen():
    assert (window().steps, window().turns) == (12, 12)
    assert (window("matrix").first, window().first) == (2, 20)
    assert window(cycle=Cycle(40, 1.0, 0.2)).steps == 40
    assert window(seen=9).steps == 7
    loaded = window(loader_workers=4)
    assert [loaded.end_of(turn + 1) for turn in range(loaded.turns)] == [4, 8, 12, 16]
