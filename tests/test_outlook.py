"""The progress line's clock, with made-up times."""

from hypothesis import given
from hypothesis import strategies as st

from corewise.report.outlook import Outlook, TimeLeft

SECONDS = st.floats(0, 100)
STAGES = st.lists(st.tuples(st.lists(SECONDS, max_size=5), SECONDS, SECONDS), max_size=6)


@given(STAGES)
def test_the_share_done_never_falls_whatever_the_stages_bring(stages):
    now, clock = 0.0, TimeLeft(Outlook(1, 10, 10), 0.0)
    shares = [clock.share_done]
    for jobs, stage_s, later_s in stages:
        clock.begin_stage(Outlook(len(jobs), stage_s, later_s), now)
        shares.append(clock.share_done)
        for job_s in jobs:
            now += job_s
            clock.end_job(now)
            shares.append(clock.share_done)
    assert shares == sorted(shares) and shares[-1] <= 1


def test_slow_jobs_lengthen_the_time_left():
    def left_s(job_s):
        clock = TimeLeft(Outlook(jobs=2, stage_s=20, later_s=5), 0.0)
        clock.end_job(job_s)
        return clock.left_s

    assert left_s(10) == 15 < left_s(30)
