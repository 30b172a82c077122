"""Surveys targets, and remembers what a build showed for as long as its files stay the same."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from corewise.measure import fingerprint
from corewise.measure.target import Target
from corewise.records.machine import Host
from corewise.records.rounds import Round, SideRecord
from corewise.records.storage import METHOD_VERSION, digest, from_stored
from corewise.records.work import Installation, Profile, Survey, Work
from corewise.system.exclusive import machine_to_ourselves
from corewise.system.pausing import without_a_pause
from corewise.workflow.folders import Folders
from corewise.workflow.store import read_json, write_json, write_round


class Surveys:
    def __init__(
        self, folders: Folders, host: Host, before_build: Callable[[Work], None], is_dry: bool
    ) -> None:
        self.folders, self.host, self.before_build = folders, host, before_build
        self.is_dry = is_dry
        self.path = folders.surveys
        self.known: dict[str, Any] = read_json(self.path, {})
        self.used: dict[str, Any] = {}
        self.failed: dict[str, Any] = {}
        self.inspected: dict[str, SideRecord | None] = {}
        """By the workload's name, from the surveys that ran just now."""

    def of(self, target: Target, installation: Installation, named: Sequence[str]) -> Survey:
        """`named` are the files that the config names or watches."""
        if not target.survey_runs_code:
            return target.survey(installation, self.host, self.folders.caches)
        work = target.work
        key = self._key(target, installation, named)
        entry = self.used.get(key) or self.known.get(key)
        if entry is None or fingerprint.hash_files(work.folder, entry["files"]) != entry["files"]:
            if self.is_dry and target.is_command:
                return Survey(Profile("command"))
            found = self._build(target, installation)
            entry = {
                "profile": asdict(found.profile),
                "libraries": found.libraries,
                "files": fingerprint.hash_files(work.folder, found.files),
            }
            self.inspected.setdefault(work.name, found.inspected)
        profile = from_stored(Profile, entry["profile"])
        (self.failed if profile.shape is None else self.used)[key] = entry
        return Survey(profile, list(entry["files"]), entry["libraries"])

    def _key(self, target: Target, installation: Installation, named: Sequence[str]) -> str:
        work = target.work
        executable = work.interpreters[work.python].executable
        identity = [METHOD_VERSION, work.folder, work.use, work.command, work.params, work.env]
        identity += [executable, os.environ.get("PYTHONPATH"), asdict(installation)]
        identity += [work.private, work.network]
        if target.is_command:  # it is surveyed as it runs today, and its windows follow from that
            identity += [work.progress, work.seconds, work.variables, asdict(work.today)]
            identity += [fingerprint.hash_files(work.folder, named), work.machine]
            identity += [target.changes(self.folders.caches)]
        return digest(identity)

    def save(self, with_failures: bool) -> None:
        """A failure is kept only for a workflow that is about to start, which then drops it."""
        write_json(self.path, self.used | (self.failed if with_failures else {}), private=True)
        for name, record in self.inspected.items():
            if record:
                found = Round(1, self.host.machine, "ok", cell=record)
                write_round(self.folders.surveyed_round(name), found)

    def _build(self, target: Target, installation: Installation) -> Survey:
        self.before_build(target.work)
        caches = self.folders.caches
        with machine_to_ourselves():
            return without_a_pause(lambda: target.survey(installation, self.host, caches))
