"""Measures `default` of ./config.yaml once, in a process that a test may confine, and prints it."""

import json
from dataclasses import asdict

from corewise.config.load import validate
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.workflow.configs import read_file
from corewise.workflow.planner import Planner

source, folder = read_file("config.yaml")
planner = Planner(source, validate(source), folder, lambda _: None)
[(work, [order, *_])] = planner.plan()
supervisor = Supervisor(
    [Comparison.of(target_of(work), order)], 1, read_host(), planner.folders.caches
)
print(json.dumps({**asdict(supervisor.measure()[0]), "log": supervisor.logs[order.id]}))
