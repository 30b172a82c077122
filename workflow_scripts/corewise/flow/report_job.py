"""Writes the tables, the advice and the page from stored rounds."""

import shutil
from pathlib import Path

from corewise.flow import ledger, ownership, store
from corewise.flow.folders import OUTPUTS, Folders
from corewise.measure.exclusive import machine_to_ourselves
from corewise.measure.fingerprint import hash_file


def write_outputs(folders: Folders) -> tuple[str, int]:
    """From the results folder alone. Returns the terminal's text, and how many cells failed."""
    with machine_to_ourselves():
        from corewise.analyse.advice import advise
        from corewise.flow.reading import load_studies
        from corewise.report import files, terminal

        ownership.check(folders)
        works, _ = ledger.read(folders.index)
        advice = [advise(study) for entry in works for study in load_studies(folders, *entry)]
        for name in OUTPUTS:
            with store.replacing(folders.results / name) as partial:
                files.WRITERS[name](advice, partial)
        outcomes = [outcome for each in advice for outcome in each.study.outcomes]
        text = terminal.summary(advice, folders.results / "report.html")
        return text, sum(outcome.status == "failed" for outcome in outcomes)


def report(folders: Folders, last_stage: str) -> None:
    ownership.check(folders)
    works, _ = ledger.read(Path(last_stage))
    store.write_json(
        folders.index, ledger.to_json([(work.public(), orders) for work, orders in works])
    )
    text, failed = write_outputs(folders)
    shutil.rmtree(folders.caches / "kept", ignore_errors=True)  # the next run may see other files
    written = [str(folders.index), *(str(folders.results / name) for name in OUTPUTS)]
    receipt = {"text": text, "failed": failed, "files": {name: hash_file(name) for name in written}}
    store.write_json(Path(last_stage).with_name("receipt.json"), receipt)
