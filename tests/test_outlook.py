"""The progress line's clock, with made-up times."""

import time

from corewise.report.outlook import Outlook
from corewise.workflow.progress import ProgressLine


def test_the_share_done_never_falls_when_more_work_turns_up():
    line, shares = ProgressLine(time.time() - 100), []
    for left_s in (300, 100, 900, 0):
        line.draw(left_s)
        shares.append(round(line.share_done, 1))
    assert shares[1:] == [0.5, 0.5, 1.0] and shares[0] < 0.5


def test_slow_jobs_lengthen_the_time_left():
    outlook = Outlook(jobs=2, matrix_s=20, later_s=5)
    assert outlook.left_s(1, elapsed_s=10) == 15 < outlook.left_s(1, elapsed_s=30)
