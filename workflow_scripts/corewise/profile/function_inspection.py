"""Inspects a function: one worker, whose turns are watched and not timed."""

import contextlib
from dataclasses import replace

from corewise.measure.function import FunctionProcess
from corewise.measure.pace import Pace, steps_in_turn
from corewise.measure.process import wait_and_suspend, wait_for
from corewise.measure.program import Program
from corewise.measure.stepped_run import SteppedRun
from corewise.processes.log import Log
from corewise.profile import inspection
from corewise.profile.notes import Notes, observed
from corewise.profile.sampler import Sampler
from corewise.records.modes import WITH_DATASET
from corewise.records.rounds import SideRecord
from corewise.records.work import Work

# In multiples of `seconds`. The usual 0.5 s gives 150 samples, and a share within 4% or so.
SAMPLED = 3
# When the inspection is all there is.
SAMPLED_ALONE = 6
# Forty samples can miss a whole phase. So a lower `seconds` gets the usual time too,
# unless that is out of all proportion to it.
USUAL_SAMPLED_S = 1.5
MOST_SAMPLED = 10
LEAST_SAMPLED_S = 0.3
MOST_SAMPLED_S = 5.0


def sampled_s(work: Work) -> float:
    asked_s = (SAMPLED_ALONE if work.only_inspects else SAMPLED) * work.seconds
    usual_s = min(USUAL_SAMPLED_S, MOST_SAMPLED * work.seconds)
    return min(MOST_SAMPLED_S, max(LEAST_SAMPLED_S, usual_s, asked_s))


def inspect_function(program: Program, pace: Pace, timeout: float, log: Log) -> SideRecord:
    work = program.work
    program = replace(program, env=observed(program.env))
    process = FunctionProcess(program, log)
    with contextlib.closing(SteppedRun([process], pace, timeout)) as run:
        wait_and_suspend([process], timeout, "its start-up")
        run.warm_up()
        turn = run.advance(1, work.seconds if work.only_inspects else pace.turn_s)
        record = run.finish(is_sampled=work.only_inspects)
        tree, step_s = process.tree, turn.wall_s / turn.steps
        steps = steps_in_turn(sampled_s(work), run.steps_per_s, run.multiple)
        tree.resume()
        with Sampler(tree.pids, tree.folder) as sampler:
            sampler.main = tree.pids()[0]
            process.ask("turn", steps=steps, lead_in=run.backlog)
            wait_for([process], timeout, "its inspection", sampler.tick)
        started, wall_s = process.report["started"], process.report["wall_s"]
        waits = (turn.data_wait_s or 0) >= inspection.REPLAY_FROM * turn.wall_s
        replays = work.profile.shape in WITH_DATASET and (waits or record.loader_workers > 0)
        process.ask("examine", **inspection.examination(step_s, replays))
        wait_and_suspend([process], timeout, "its inspection")
        notes = Notes(tree.folder, inspection.source_of(work))
        found = inspection.of_own_run(sampler, notes, started, started + wall_s)
    return replace(record, turns=[], inspection=replace(found, step_s=step_s))
