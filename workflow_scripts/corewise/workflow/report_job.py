"""Writes the tables, the advice and the page from stored rounds."""

from pathlib import Path

from corewise.measure.fingerprint import hash_file
from corewise.system.exclusive import machine_to_ourselves
from corewise.workflow import exports, ownership, patches, plan_file, search_file, store
from corewise.workflow.folders import OUTPUTS, Folders
from corewise.workflow.public_plan import public


def write_outputs(folders: Folders) -> tuple[str, int]:
    """From the results folder alone. Returns the terminal's text, and how many cells failed."""
    with machine_to_ourselves():
        from corewise.report import files, terminal
        from corewise.report.answer import answers_for
        from corewise.workflow.reading import load_all_studies

        ownership.check(folders)
        studies = load_all_studies(folders)
        answers = patches.write(folders.results, answers_for(studies))
        exports.write(folders, answers)
        for name in OUTPUTS:
            with store.replacing(folders.results / name) as partial:
                files.WRITERS[name](answers, partial)
        text = terminal.summary(answers, folders.results / "report.html")
        return text, sum(len(study.failed) for study in studies)


def report(folders: Folders, plan_folder: str) -> None:
    ownership.check(folders)
    plan = search_file.plan_so_far(Path(plan_folder))
    store.write_json(folders.index, plan_file.to_json(public(plan)))
    text, failed = write_outputs(folders)
    written = [str(folders.index), *(str(folders.results / name) for name in OUTPUTS)]
    written += map(str, patches.ours(folders.results))
    conclusion = {
        "text": text,
        "failed": failed,
        "files": {name: hash_file(name) for name in written},
    }
    store.write_json(Path(plan_folder, "conclusion.json"), conclusion)
