"""Turns a config's data into checked workloads, or into one message about the first mistake."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from corewise.config.command_line import CommandLine
from corewise.config.schema import Config, SharedKeys, Workload, keys_of, section_at
from corewise.config.secret_words import Hider
from corewise.config.source import ConfigError, Place, Source
from corewise.config.suggestions import suggest
from corewise.records.modes import MODES
from corewise.records.notebooks import is_notebook
from corewise.worker.workloads import BUILT_INS

OVERRIDABLE = ("results", *SharedKeys.model_fields)
# On the command line these win over a workload's own, or `--writes private` would be no safeguard.
SANDBOX_KEYS = {"writes", "network"}
ONLY_WITH = {"use": ("params", "sweep", "steps"), "command": ("stop_after", "progress")}
# With no matrix, `default`'s rounds serve only the diagnosis and the search.
ONLY_TUNED_S = 0.3
EXPECTED = {
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "is beyond the limit of {le}",
    "int_from_float": "must be a whole number",
    "int_type": "must be a number",
    "float_type": "must be a number",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
    "string_type": "must be text",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "dict_type": "must be a mapping, like {{key: value}}",
    "model_type": "must be a mapping, like {{key: value}}",
}


def validate(source: Source, overrides: Mapping[str, Any] | None = None) -> Config:
    """Every workload of the result has a unique name, and its own rounds, seconds and so on."""
    overrides = overrides or {}
    for key in overrides:
        if key not in OVERRIDABLE:
            raise ConfigError(f'--config cannot set "{key}"; {suggest(key, OVERRIDABLE)}')
    if not isinstance(source.data, dict):
        raise source.error(
            (), 'expected keys such as "workloads:"; `corewise init` writes a sample'
        )
    source.overridden = frozenset(overrides)
    data = _without_blanks(source.data, ()) | dict(overrides)
    if isinstance(data.get("results"), int | float):
        data["results"] = str(data["results"])
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes a required one go missing, and is the better thing to report.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise source.error(first["loc"], _explain(first)) from None
    if re.search(r"[{}<>\n]", config.results):
        raise source.error(("results",), "Snakemake reads { } < > in a path as its own; rename it")
    workloads = []
    for index, (name, workload) in enumerate(
        zip(_names(source, config), config.workloads, strict=True)
    ):
        _check(source, ("workloads", index), workload)
        inherited = set(SharedKeys.model_fields) - workload.model_fields_set
        inherited |= SANDBOX_KEYS & overrides.keys()
        update = {key: getattr(config, key) for key in inherited}
        has_no_matrix = workload.tune is not None and workload.modes == []
        if has_no_matrix and "seconds" in inherited - config.model_fields_set:
            update["seconds"] = ONLY_TUNED_S
        update["env"] = workload.env | CommandLine.of(workload.command or "").variables
        use = workload.use and BUILT_INS.get(workload.use.lower(), workload.use)
        workloads.append(workload.model_copy(update={**update, "name": name, "use": use}))
    for index, workload in enumerate(workloads):
        _check_against(source, ("workloads", index, "against"), workload, workloads)
    return config.model_copy(update={"workloads": workloads})


def is_function(word: str) -> bool:
    return word.lower() in BUILT_INS or bool(re.fullmatch(r"(?s)(.+\.py|[\w.]+):\w+", word))


def _check_against(source: Source, place: Place, one: Workload, every: list[Workload]) -> None:
    if one.against is None:
        return
    others = {str(other.name): other for other in every if other is not one}
    if one.against not in others:
        hint = suggest(one.against, others) if others else "add one, and give it a `name`"
        raise source.error(place, f'there is no other workload named "{one.against}"; {hint}')
    if (others[one.against].use is None) != (one.use is None):
        raise source.error(
            place, "a function cannot be compared with a command; give two of a kind"
        )


def _without_blanks(value: Any, place: Place) -> Any:
    """A key of ours with nothing after it is as good as absent."""
    section = section_at(place)
    if section is not None and isinstance(value, list):
        return [_without_blanks(item, place) for item in value]
    if section is None or not isinstance(value, dict):
        return value
    return {
        key: _without_blanks(item, (*place, key))
        for key, item in value.items()
        if item is not None or key not in keys_of(section)
    }


def _explain(error: ErrorDetails) -> str:
    place = error["loc"]
    key = next((part for part in reversed(place) if isinstance(part, str)), "")
    if error["type"] == "extra_forbidden":
        section = section_at(place[:-1]) or Config
        if section is Config and key in keys_of(Workload):
            return f'"{key}" belongs to a workload; indent it under one'
        if section is Workload and key in Config.model_fields:
            return f'"{key}" belongs at the top; remove its indentation'
        return f'unknown key "{key}"; {suggest(key, keys_of(section))}'
    if error["type"] == "missing":
        return f'"{key}" is missing or empty; add for example "workloads: [{{use: cpu_loop}}]"'
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
        return message if message.startswith("unknown") else f"{key}: {message}"
    expected = EXPECTED.get(error["type"], "").format(**error.get("ctx", {})) or error["msg"]
    return f"{key} {expected}, but is {error['input']!r:.60}"


def _names(source: Source, config: Config) -> list[str]:
    taken: set[str] = set()
    for index, workload in enumerate(config.workloads):
        if workload.name in taken:
            raise source.error(
                ("workloads", index, "name"),
                f'two workloads are named "{workload.name}"; rename one',
            )
        taken |= {workload.name} if workload.name else set()
    names = []
    for workload in config.workloads:
        name = workload.name
        if name is None:
            shown = Hider(os.environ).text(workload.use or workload.command or "")
            stem = name = " ".join(shown.split())[:60]
            copies = 1
            while name in taken:
                copies += 1
                name = f"{stem} ({copies})"
            taken.add(name)
        names.append(name)
    return names


def _check(source: Source, place: Place, workload: Workload) -> None:
    if (workload.use is None) == (workload.command is None):
        raise source.error(place, 'a workload needs either "use" or "command"; give exactly one')
    for owner, keys in ONLY_WITH.items():
        for key in keys:
            if getattr(workload, key) and getattr(workload, owner) is None:
                raise source.error((*place, key), f'"{key}" only goes with "{owner}"; remove it')
    use = workload.use
    if use and not is_function(use):
        hint = f'add the function, as in "{use}:build"' if "." in use else suggest(use, BUILT_INS)
        if is_notebook(use):
            hint = f"give a notebook as `command: python {use}`"
        raise source.error(
            (*place, "use"), f'"{use}" is neither a built-in nor file.py:function; {hint}'
        )
    try:
        re.compile(workload.progress or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise source.error(
            (*place, "progress"), f"not a regex ({error}); put a backslash before ( [ * + or ?"
        ) from None
    today = workload.today
    if (MODES[today.mode].counts is None) != (today.threads is None) and today.mode != "serial":
        raise source.error(
            (*place, "today"), "today needs both, as in {mode: dataloader, threads: 4}"
        )
