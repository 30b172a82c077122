from dataclasses import replace

import pytest

from corewise.analyse.facts import Facts, Thread
from corewise.analyse.intervals import Estimate
from corewise.analyse.suspicion import Suspicion
from corewise.causes.waiting import Asleep
from corewise.config.cells import layout_of
from corewise.diagnose import diagnosis
from corewise.diagnose.diagnosis import Finding, suspicions
from corewise.records.counters import Counters
from corewise.records.inspection import Frame
from corewise.records.rounds import ReadBack
from corewise.report.causes import in_words
from made_up import cell, machine, outcome


def diagnose(*given):
    return list(map(in_words, diagnosis.diagnose(*given)))


def facts(busy, speedup=1.0, pool=4, on=None, **more):
    on = on or machine(4)
    given = {
        "cpus": on.cpus,
        "libraries": ["gomp", "python"] if pool else ["python"],
        "read_back": ReadBack(gil=True, pools={"torch": pool} if pool else {}),
        "shape": "inputs",
        "reaches_code": True,
        "speedup": Estimate(speedup, speedup * 0.97, speedup * 1.03),
        "serial_busy": 1.0,
        "gil_waiters": 0.0,
    }
    return Facts(on, busy, **{**given, **more})


def from_outside(busy, threads, libraries=("python",), **more):
    return Facts(machine(4), busy, 4, threads=threads, libraries=libraries, **more)


def names(causes):
    return [cause.cause for cause in causes]


THREADED = layout_of(cell("default"), cell("threading", 4))
SHARING = [Thread(0, 0.25, switches_per_s=150)] * 4


@pytest.mark.parametrize(
    ("cause", "seen"),
    [
        ("gil", facts(1.0, pool=0, today=THREADED, gil_waiters=3.0)),
        ("gil", from_outside(1.0, SHARING)),
        ("waiting", facts(0.05, pool=0, serial_busy=0.05)),
        ("waiting", facts(3.1, serial_busy=0.1)),
        ("waiting", from_outside(1.0, SHARING, gil_waiters=0.0)),
        ("small_ops", facts(3.9, speedup=1.1)),
        ("small_ops", facts(1.0, pool=0)),
        ("data_loading", facts(1.0, shape="training", data_wait=0.8, serial_busy=0.3)),
        (
            "data_loading",
            from_outside(1.1, [Thread(0, 0.1, is_main=True), Thread(1, 1, is_loader=True)]),
        ),
        ("thread_cap", facts(1.0, pool=1, variables={"MKL_NUM_THREADS": "1"})),
        (
            "thread_cap",
            from_outside(1.0, [Thread(0, 1)], ["openblas"], variables={"OMP_NUM_THREADS": "1"}),
        ),
        ("affinity", facts(1.0, cpus=1, queued=3.0)),
        ("affinity", facts(2.0, 1.9, pool=2, on=machine(2, online_cpus=64))),
        (
            "quota",
            facts(2.0, 1.5, pool=16, on=machine(16, quota=2.0), quota=2.0, throttled=0.9, queued=9),
        ),
        ("oversubscribed", facts(4.0, 1.2, pool=16, queued=10.0)),
        (
            "spin_wait",
            from_outside(3.1, [Thread(0, 0.1, is_main=True), *[Thread(0, 1)] * 3], ["gomp"]),
        ),
        ("allocator", facts(3.9, 3.0, system=1.5, faults_per_s=400_000)),
        ("busy_machine", facts(2.0, 1.2, foreign=2.0, queued=1.5)),
        ("busy_machine", facts(2.4, 2.0, steal=1.5)),
        ("saturated", facts(3.9, 3.6)),
        ("saturated", facts(3.9, 1.0, serial_busy=3.9)),
        ("unknown", facts(2.4, 2.3)),
    ],
)
def test_the_main_cause_comes_first_with_figures_for_evidence(cause, seen):
    first = diagnose(seen)[0]
    assert (first.cause, first.confirmed) == (cause, False)
    assert any(character.isdigit() for character in first.evidence)


def test_half_the_hardware_threads_is_all_the_physical_cores():
    [cause] = diagnose(facts(7.9, 7.0, pool=8, on=machine(16, physical_cores=8, nodes=2)))
    assert cause.cause == "saturated"
    assert "49%" in cause.evidence and "all your physical cores" in cause.evidence


def test_there_is_no_gil_to_blame_when_it_is_off():
    seen = replace(from_outside(1.0, SHARING), read_back=ReadBack(gil=False))
    assert "gil" not in names(diagnose(seen))


def probed(seen, ratio, **more):
    return diagnose(seen, lambda probe: outcome(probe, ratio, "probe", **more))


def test_a_probe_confirms_or_refutes_and_a_noisy_one_does_neither():
    capped = facts(1.0, pool=1, variables={"OMP_NUM_THREADS": "1"})
    assert suspicions(capped)["thread_cap"].probe == cell("intra_op", 4)
    assert [(c.cause, c.confirmed) for c in probed(capped, 3.5)] == [("thread_cap", True)]
    assert [(c.cause, c.confirmed) for c in probed(capped, 1.0)] == [("small_ops", True)]
    assert not any(c.confirmed for c in probed(capped, 1.2, jitter=[0.5, 2, 1]))


def test_a_probe_that_the_command_overrode_proves_nothing():
    causes = probed(
        facts(1.0, pool=1, shape="command", reaches_code=False),
        1.0,
        read_back=ReadBack(pools={"torch": 1}),
    )
    assert causes[0].cause == "thread_cap"
    assert not any(cause.confirmed for cause in causes)


def test_spinning_is_confirmed_by_the_cpu_that_passive_waiting_saves():
    causes = probed(facts(3.9, 1.1), 1.0, busy=1.2, baseline={"busy": 3.9})
    assert [(c.cause, c.confirmed) for c in causes] == [("small_ops", True), ("spin_wait", True)]


def test_threads_that_all_work_but_do_not_scale_are_not_blamed_on_small_ops():
    assert names(probed(facts(3.9, 1.1), 1.0, busy=3.9, baseline={"busy": 3.9})) == ["unknown"]


def test_unequal_cores_are_not_small_ops_but_endless_wake_ups_are():
    def first(switches):
        counters = Counters(1.0, 3.0, voluntary_switches=switches)
        return probed(facts(3.9, 1.1), 0.7, busy=3.0, baseline={"busy": 3.9}, counters=counters)[0]

    assert (first(400).cause, first(40_000).cause) == ("unknown", "small_ops")


def test_a_probe_against_lucky_heaps_does_not_clear_the_allocator():
    def causes(faults):
        seen = facts(3.9, 3.0, system=0.9, faults_per_s=100_000)
        return names(probed(seen, 1.0, baseline={"counters": Counters(1.0, 3.9, faults=faults)}))

    assert (causes(0), causes(100_000)) == (["allocator"], ["saturated"])


def test_a_queue_that_costs_nothing_is_a_footnote():
    crowded = facts(
        4.0, 3.8, pool=0, queued=4.0, today=layout_of(cell("default"), cell("multiprocessing", 8))
    )
    assert names(probed(crowded, 1.0)) == ["saturated", "oversubscribed"]


def test_a_cause_that_is_explained_away_explains_nothing_itself():
    def explaining(*others):
        return Suspicion(Asleep(0.5), 0.5, explains=others)

    chain = {"third": explaining(), "second": explaining("third"), "first": explaining("second")}
    assert set(diagnosis.without_symptoms(chain)) == {"first", "third"}


def test_a_cause_gives_its_loss_and_evidence_as_figures():
    found = suspicions(facts(0.3, shape="training", data_wait=0.8, serial_busy=0.3))
    assert list(found) == ["data_loading"]  # and not the waiting that it brings
    starved = found["data_loading"]
    assert (starved.lost, starved.evidence.share, starved.place) == (0.8, 0.8, None)
    assert starved.probe == cell("dataloader", 2)


def test_a_causes_place_reaches_the_advice():
    suspicion = Suspicion(Asleep(0.9), 0.9, place=Frame("train.py", 12))
    stored = in_words(Finding("waiting", suspicion)).to_json()
    assert (stored["file"], stored["line"]) == ("train.py", 12)
