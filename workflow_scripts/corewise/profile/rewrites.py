"""Finds where a script's code could be rewritten, among the lines that it was seen to run."""

from dataclasses import replace

from corewise.changes import REWRITINGS
from corewise.changes.patterns import Script
from corewise.profile.time_use import TimeUse
from corewise.records.inspection import Inspection, Opening
from corewise.records.sites import Site, Sites
from corewise.system.source_code import SourceCode

# Removing less is no gain that could be proven.
LEAST_NEEDLESS = 0.05


def with_openings(sites: Sites, found: Inspection, source: SourceCode) -> tuple[Sites, Inspection]:
    """Those that have edits go into `Sites.calls`, under the name of their change."""
    running = {frame.key for frame in found.frames if frame.is_own}
    calls, openings = dict(sites.calls), []
    for seen in found.sightings.needless if found.sightings else ():
        if TimeUse(found).needless(seen.kind)[0] >= LEAST_NEEDLESS:
            calls[seen.kind] = [Site(*line.key) for line in seen.lines]
    sites = replace(sites, calls=dict(calls))
    for name in sites.files:
        script = Script(name, source.parsed(f"{source.folder}/{name}").tree)
        is_idle = bool(running) and all(file != name for file, _ in running)
        for change in REWRITINGS:
            if is_idle and change.is_where_time_goes:  # a project may import hundreds of files
                continue
            for one in change.matches(script, sites):
                has_run = not running or any((name, line) in running for line in one.lines)
                if change.is_where_time_goes and not has_run:
                    continue
                if one.edits:
                    calls[change.name] = [*calls.get(change.name, ()), Site(name, one.node.lineno)]
                place = source.frame(name, one.node.lineno)
                openings.append(Opening(change.name, place, one.lines, source.redact(one.fix)))
    return replace(sites, calls=calls), replace(found, openings=openings)
