from dataclasses import replace

import pytest

from corewise.analyse.study import Outcome, studies
from corewise.config.cells import with_settings
from corewise.records.counters import Counters
from corewise.records.orders import Order
from corewise.records.rounds import ReadBack, Round
from corewise.records.work import Goal
from corewise.report import sentences, tables
from corewise.report.answer import answer_for
from corewise.targets import target_of
from corewise.tune.finalists import finalists
from made_up import cell, machine, outcome, rounds, study, work

DEFAULT = outcome(cell("default"), 1.0)
PROCESSES, THREADS = cell("multiprocessing", 4), cell("intra_op", 4)


def test_the_gain_comes_from_the_confirming_rounds_alone():
    best = answer_for(
        study(DEFAULT, outcome(THREADS, 2.5), outcome(THREADS, 2.0, "confirm"))
    ).to_json()["best"]
    assert best["gain"] == pytest.approx(2.0, rel=1e-3)
    assert 1 < best["gain_low"] < best["gain"] < best["gain_high"]
    assert "export OMP_NUM_THREADS=4" in best["apply"]


@pytest.mark.parametrize(
    ("confirmed", "headline"),
    [
        ([], "Nothing is proven yet."),
        ([outcome(THREADS, 1.0, "confirm")], "No gain is proven yet."),
        ([outcome(THREADS, 0.85, "confirm")], "No gain is proven yet."),
        ([outcome(THREADS, 1.5, "confirm", jitter=[0.5, 2, 1])], "Too noisy to call."),
    ],
)
def test_nothing_is_recommended_without_proof(confirmed, headline):
    advice = answer_for(study(DEFAULT, outcome(THREADS, 1.2), *confirmed))
    assert advice.best is None and advice.headline.endswith(headline)


def test_the_simplest_of_a_tie_leads_and_a_close_process_cell_goes_along():
    found = study(DEFAULT, outcome(PROCESSES, 3.05), outcome(THREADS, 3.0))
    assert finalists(found) == [THREADS, PROCESSES]
    assert "a tie" in sentences.what_won(found)[0]
    clear = study(DEFAULT, outcome(PROCESSES, 2.0), outcome(THREADS, 3.0))
    assert finalists(clear) == [THREADS]
    assert "4 native threads wins" in sentences.what_won(clear)[0]


def test_noise_excuses_a_slower_mode_but_not_a_missing_setting():
    noisy = {"jitter": [0.9, 1.1, 1 / 0.99]}
    plain, tuned = outcome(THREADS, 3.0, **noisy), with_settings(THREADS, allocator="tcmalloc")
    assert finalists(study(DEFAULT, plain, outcome(PROCESSES, 3.18, **noisy)))[0] == THREADS
    assert finalists(study(DEFAULT, plain, outcome(tuned, 3.18, **noisy))) == [tuned]


def test_a_lucky_single_round_does_not_beat_the_winner_of_the_race():
    raced = outcome(THREADS, 3.0, "tune", count=3)
    lucky = outcome(cell("intra_op", 2), 3.3, "tune", count=1)
    assert finalists(study(DEFAULT, raced, lucky), [THREADS]) == [THREADS]


@pytest.mark.parametrize(("jitter", "goes_on"), [([0.95, 1, 1.05], False), ([0.7, 1, 1.4], True)])
def test_what_clearly_loses_to_one_thread_gets_no_final_rounds(jitter, goes_on):
    today = outcome(cell("default"), 1.0, count=3, jitter=[0.8, 1, 1.25])
    slower = outcome(cell("threading", 2), 0.8, count=3, jitter=jitter)
    assert (slower.cell in finalists(study(today, slower))) is goes_on


def test_serial_is_a_candidate_when_threads_only_hurt():
    assert finalists(study(outcome(cell("default"), 0.5))) == [cell("serial")]


def test_a_winner_that_needs_code_comes_with_the_best_by_variables_alone():
    plain = cell("intra_op", 4, allocator="retain")
    fancy = with_settings(plain, channels_last=True)
    matrix = [DEFAULT, outcome(plain, 1.4), outcome(fancy, 2.4)]
    assert finalists(study(*matrix)) == [fancy, plain]
    advice = answer_for(
        study(*matrix, outcome(plain, 1.3, "confirm"), outcome(fancy, 2.3, "confirm"))
    )
    assert (advice.best.outcome.cell, advice.variables_only.outcome.cell) == (fancy, plain)
    assert "channels_last" in advice.best.apply and "torch" not in advice.variables_only.apply


def test_a_probe_gives_the_variables_only_choice_unless_final_rounds_say_otherwise():
    plain, fancy = cell("default", allocator="retain"), with_settings(THREADS, channels_last=True)
    known = [DEFAULT, outcome(plain, 1.7, "probe"), outcome(fancy, 2.3, "confirm")]
    found = answer_for(study(*known)).variables_only.outcome
    assert (found.cell, found.ratio.value) == (plain, pytest.approx(1.7, rel=0.01))
    assert answer_for(study(*known, outcome(plain, 1.0, "confirm"))).variables_only is None


def test_a_thread_count_that_the_workload_overrides_needs_a_line_of_code():
    forced = outcome(THREADS, 3.0, "confirm", read_back=ReadBack(overrides=["torch"]))
    assert "torch.set_num_threads(4)" in answer_for(study(DEFAULT, forced)).best.apply


INT8, HOGWILD = cell("intra_op", 4, precision="int8"), cell("hogwild", 4)


@pytest.mark.parametrize(
    ("fast", "goal", "objection"),
    [
        (outcome(INT8, 9, error=0.05), Goal(), "changes the results by 5.00%"),
        (outcome(INT8, 9, error=0.05), Goal(allow=["precision"]), None),
        (outcome(PROCESSES, 9, error=0.01), Goal(allow=["precision"]), "changes the results"),
        (outcome(HOGWILD, 9), Goal(), "allow: [hogwild]"),
        (outcome(HOGWILD, 9, loss=0.5, baseline={"loss": 1.0}), Goal(allow=["hogwild"]), None),
        (
            outcome(HOGWILD, 9, loss=2.0, baseline={"loss": 1.0}),
            Goal(allow=["hogwild"]),
            "equal time",
        ),
        (outcome(PROCESSES, 9, memory_mb=900.0), Goal(max_memory_mb=500), "900 MiB"),
        (outcome(PROCESSES, 9, latency=0.2), Goal(max_latency_p95_s=0.1), "max_latency_p95_s"),
        (outcome(PROCESSES, 9, unsharded=True), Goal(), "the same data"),
    ],
)
def test_a_faster_cell_may_be_barred_and_is_then_shown_with_the_reason(fast, goal, objection):
    found = study(DEFAULT, outcome(THREADS, 2.0), fast, goal=goal)
    assert finalists(found)[0] == (THREADS if objection else fast.cell)
    assert not objection or objection in sentences.what_won(found)[-1]


def test_copies_of_a_command_are_never_recommended():
    assert finalists(study(DEFAULT, outcome(PROCESSES, 4.0), use=None, command="x")) == []


def test_the_latency_goal_prefers_the_quicker_step():
    cells = DEFAULT, outcome(PROCESSES, 4.0, latency=0.01), outcome(THREADS, 2.0)
    assert finalists(study(*cells))[0] == PROCESSES
    assert finalists(study(*cells, goal=Goal(goal="latency"))) == [THREADS]


def test_a_slower_start_is_among_the_costs():
    slow_start = outcome(
        THREADS, 2.0, "confirm", startup_s=11.0, jitter=[1.0, 1.001, 1 / 1.001, 1.0, 1.0]
    )
    costs = answer_for(study(DEFAULT, slow_start)).best.costs
    assert "start-up 1.0 → 11.0 s" in costs


def test_other_programs_and_noise_get_a_warning_with_a_remedy():
    disturbed = outcome(
        THREADS, 1.5, counters=Counters(1.0, 1.0, foreign_s=1.5), jitter=[0.6, 1.5, 1]
    )
    first, second = answer_for(study(DEFAULT, disturbed)).warnings
    assert "Other programs" in first and "--forceall" in first
    assert "raise `rounds`" in second
    assert answer_for(study(DEFAULT)).warnings == []


def test_the_best_of_a_sweep_is_named():
    advice = [
        answer_for(
            study(
                outcome(cell("default"), rate),
                params=f'{{"batch_size": {size}}}',
                swept=["batch_size"],
            )
        )
        for size, rate in ((1, 1.0), (16, 3.0), (64, 2.0))
    ]
    assert "came at batch_size=16" in sentences.best_of_sweeps(advice)[0]


def test_machines_are_never_pooled():
    order = Order(THREADS, "matrix", 5).placed(work())
    measured = rounds(2.0, 3, machine(4)) + rounds(8.0, 2, machine(64))
    rows = tables.summary(studies(target_of(work()), [order], {order.id: measured})).to_pylist()
    assert [(row["machine"], row["rounds"], round(row["speedup"])) for row in rows] == [
        ("Made-up, 4 cores", 3, 2),
        ("Made-up, 64 cores", 2, 8),
    ]


def test_one_failed_round_fails_the_cell_and_what_was_not_measured_is_null():
    broken = Outcome(
        Order(THREADS, "matrix", 3), [*rounds(2.0, 2), Round(3, machine(), "failed", "why")]
    )
    few = replace(DEFAULT, rounds=DEFAULT.rounds[:1])
    first, second = tables.summary([study(few, broken)]).to_pylist()
    assert (first["speedup_low"], first["latency_p95_s"], first["torch_version"]) == (None,) * 3
    assert (second["status"], second["reason"], second["speedup"]) == ("failed", "why", None)


@pytest.mark.parametrize(("ratio", "is_tied"), [(1.025, True), (1.04, False)])
def test_the_leader_the_report_and_the_final_rounds_agree_on_what_a_tie_is(ratio, is_tied):
    sure = {"jitter": [1.0, 1.001, 1 / 1.001]}
    matrix = study(DEFAULT, outcome(THREADS, 3.0, **sure), outcome(PROCESSES, 3.0 * ratio, **sure))
    assert (finalists(matrix)[0] == THREADS) == is_tied
    assert ("a tie" in sentences.what_won(matrix)[0]) == is_tied
    for final in (ratio, 1 / ratio):
        answer = answer_for(study(DEFAULT, outcome(THREADS, final, "confirm", **sure)))
        assert ("is a tie" in answer.detail) == is_tied


def test_more_workers_must_earn_their_place():
    def chosen(ratio):
        more = outcome(cell("multiprocessing", 8), ratio, jitter=[0.9, 1, 1.1])
        return finalists(study(DEFAULT, outcome(PROCESSES, 3.0), more))

    assert chosen(3.15) == [PROCESSES]
    assert chosen(3.6) == [cell("multiprocessing", 8)]


@pytest.mark.parametrize(
    ("busy", "busy_with_more", "ratio", "workers"),
    [(3.5, 3.6, 3.6, 4), (3.5, 3.6, 6.0, 8), (3.3, 4.0, 3.6, 8), (0.1, 0.1, 3.6, 8)],
    ids=["a lucky lead", "a proven lead", "more fill the cores better", "work that waits"],
)
def test_more_workers_than_full_cores_need_a_proven_lead(busy, busy_with_more, ratio, workers):
    more = outcome(cell("multiprocessing", 8), ratio, jitter=[0.8, 1, 1.25], busy=busy_with_more)
    found = study(DEFAULT, outcome(PROCESSES, 3.0, busy=busy), more)
    assert finalists(found) == [cell("multiprocessing", workers)]


def test_a_finalist_that_left_early_does_not_win_by_a_slow_spell_of_the_baseline():
    noisy = {"stage": "confirm", "jitter": [0.85, 1, 1.15]}
    stayed = outcome(cell("intra_op", 2, allocator="retain"), 8.0, count=14, **noisy)
    left = outcome(cell("multiprocessing", 2), 14.0, count=4, **noisy)
    found = answer_for(study(outcome(cell("default"), 1.0), stayed, left))
    assert found.best.outcome is stayed


@pytest.mark.parametrize(
    ("jitter", "said"),
    [([0.99, 1, 1.01], "is slower"), ([0.7, 1, 1.4], "looks slower, but the rounds are too noisy")],
)
def test_an_alternative_is_called_slower_only_if_the_rounds_show_it(jitter, said):
    measured = {"count": 3, "jitter": jitter}
    today, other = cell("default"), cell("threading", 2)
    found = answer_for(study(outcome(today, 1.15, **measured), outcome(other, 0.7, **measured)))
    assert found.detail.startswith(f"The best alternative {said}")
    assert "leaves out" not in found.detail


def test_a_barred_cell_at_the_top_is_named_beside_the_best_alternative():
    cells = {cell("default"): 1.2, cell("ddp", 2): 0.5, cell("hogwild", 2): 1.8}
    found = answer_for(study(*(outcome(*pair) for pair in cells.items()), of=work("training")))
    assert "That leaves out 2 Hogwild processes, since it changes the results" in found.detail


@pytest.mark.parametrize(("by_variables", "goes_along"), [(1.08, False), (1.2, True)])
def test_a_second_choice_gets_final_rounds_only_for_a_gain_that_they_could_prove(
    by_variables, goes_along
):
    found = study(DEFAULT, outcome(PROCESSES, 3.0), outcome(THREADS, by_variables))
    assert (THREADS in finalists(found)) is goes_along
