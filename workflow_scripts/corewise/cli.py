"""The `corewise` command: a thin front for the workflow."""

import argparse
import io
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML

import corewise
from corewise import start
from corewise.flow import ownership
from corewise.flow.conclude_job import show
from corewise.flow.configs import CONFIG_VARIABLE
from corewise.flow.folders import Folders
from corewise.flow.store import StoreError
from corewise.plan.config import Config
from corewise.plan.load import validate
from corewise.plan.source import ConfigError, parse

PACKAGE = Path(__file__).parent
TUNE_CONFIG = "corewise-tune"
NEED_LINUX = ("run", "tune", "why")


def snakefile() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it at the top."""
    packaged = PACKAGE / "workflow" / "Snakefile"
    return packaged if packaged.exists() else PACKAGE.parent.parent / "Snakefile"


def schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=2) + "\n"


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def init(folder: Path) -> None:
    files = {
        path.name: path.read_text() for path in (PACKAGE / "starter").iterdir() if path.is_file()
    }
    files["config.schema.json"] = schema()
    for name, text in files.items():
        path = folder / name
        if os.path.lexists(path) and not (name.endswith(".json") and _holds(path, text)):
            raise ConfigError(f"{folder / name} exists already; move it, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    print(f"Wrote {folder / 'config.yaml'} and {folder / 'workload.py'}. Next, there: corewise run")


def run(configfile: str | None, flags: list[str]) -> NoReturn:
    """Become Snakemake, so that signals and the exit status need no passing on."""
    if configfile:
        os.environ[CONFIG_VARIABLE] = os.path.abspath(configfile)
    # Later flags win, so the user's own --cores does.
    # By path and with -P, so that no file of the user's is taken for a module of Snakemake's.
    starter = [sys.executable, "-P", str(PACKAGE / "start.py")]
    command = [*starter, "--cores", "1", "-s", str(snakefile()), *flags]
    sys.stdout.flush()
    os.execv(sys.executable, command)


def tune_config(options: argparse.Namespace, command: list[str]) -> str:
    if bool(options.use) == bool(command):
        raise ConfigError("give either file.py:function, or -- and then a command")

    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    workload: dict[str, Any] = given("use")
    if command:
        workload["command"] = command[0] if len(command) == 1 else shlex.join(command)
    for pair in options.param:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError(f'--param {pair}: write it as name=value, as in "batch_size=8"')
        workload.setdefault("params", {})[name] = parse(f"--param {name}", value.encode()).data
    workload |= given("python", "stop_after", "progress", "allow")
    limits = given("goal", "budget", "max_memory_mb", "max_latency_p95_s")
    workload |= {"modes": [], "tune": limits or True}
    text = io.StringIO()
    YAML().dump({**given("results", "rounds", "writes"), "workloads": [workload]}, text)
    note = "# Written by `corewise tune`. Edit it, and run it with `corewise run --configfile`."
    return f"{note}\n{text.getvalue()}"


def tune(options: argparse.Namespace, command: list[str], flags: list[str]) -> NoReturn:
    from corewise.flow.planner import Planner

    overridden = [flag.partition("=")[2] for flag in flags if flag.startswith("results=")]
    options.results = overridden[-1] if overridden else options.results
    note = ""
    if options.results is None and (free := str(ownership.free_folder())) != ownership.USUAL_FOLDER:
        options.results = free
        note = f" {ownership.USUAL_FOLDER}/ is taken, so the results go to {free}/."
    text = tune_config(options, command)
    source = parse("corewise tune", text.encode())
    source.lines.clear()
    Planner(source, validate(source), os.getcwd(), print).locate()
    path, copies = Path(f"{TUNE_CONFIG}.yaml"), 1
    while os.path.lexists(path) and not _holds(path, text):  # it may hold the user's edits
        copies += 1
        path = Path(f"{TUNE_CONFIG}-{copies}.yaml")
    path.write_text(text, encoding="utf-8")
    print(f"The config is in {path}.{note}")
    run(str(path), flags)


def _seconds(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def make_parser(has_command: bool = False) -> argparse.ArgumentParser:
    """With a command after --, a bare word is no function but a value for a Snakemake flag."""
    parser = argparse.ArgumentParser(
        "corewise", description="Why is the CPU idle, and what makes it faster?"
    )
    parser.add_argument("--version", action="version", version=corewise.__version__)
    commands = parser.add_subparsers(dest="action", required=True)

    def add(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    add("init", "write a commented config and a sample workload").add_argument(
        "folder", nargs="?", type=Path, default=Path()
    )
    add("run", "run the workflow; other flags go to Snakemake").add_argument(
        "--configfile", help="default: config.yaml"
    )
    tuner = add("tune", "find the fastest way to run file.py:function, or the command after --")
    tuner.set_defaults(use=None)
    if not has_command:
        tuner.add_argument("use", nargs="?", help="file.py:function, or a built-in's name")
    tuner.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument for the function",
    )
    tuner.add_argument("--python", help="the interpreter to measure in")
    tuner.add_argument("--goal", choices=["throughput", "latency"])
    tuner.add_argument("--budget", type=_seconds, help="seconds to spend (default: 300)")
    tuner.add_argument(
        "--allow",
        action="append",
        help="a change to the results that you accept, such as precision",
    )
    tuner.add_argument("--max-memory-mb", type=float)
    tuner.add_argument("--max-latency-p95-s", type=_seconds)
    tuner.add_argument(
        "--stop-after",
        type=_seconds,
        help="stop the command after so many seconds, and time its steps",
    )
    tuner.add_argument(
        "--progress", metavar="REGEX", help="a line that the command prints at each step"
    )
    tuner.add_argument(
        "--writes",
        choices=["auto", "private", "real"],
        default="auto",
        help="whether what a run writes is thrown away (default: where the kernel allows it)",
    )
    tuner.add_argument("--rounds", type=int)
    tuner.add_argument("--results", metavar="FOLDER")
    why = add("why", "watch a running job, without touching it, and say why it leaves the CPU idle")
    why.add_argument("pid", type=int)
    why.add_argument("--seconds", type=_seconds, default=3.0)
    add("report", "rebuild the tables and the report from a results folder alone").add_argument(
        "results",
        nargs="?",
        type=Path,
        help="default: the latest of results and those that tune chose",
    )
    add("schema", "print the config's JSON Schema, for editors")
    add("snakefile", "print the workflow's path, for `snakemake -s` or a `module`")
    return parser


def main(argv: list[str] | None = None) -> int:
    words, command = list(sys.argv[1:] if argv is None else argv), []
    if words[:1] == ["tune"] and "--" in words:
        words, command = words[: words.index("--")], words[words.index("--") + 1 :]
    parser = make_parser(bool(command))
    options, flags = parser.parse_known_args(words)
    if command and flags and not flags[0].startswith("-"):
        options.use = flags.pop(0)
    if flags and options.action not in ("run", "tune"):
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    if options.action in NEED_LINUX or (options.action == "report" and os.name != "posix"):
        start.require_linux()
    try:
        match options.action:
            case "init":
                init(options.folder)
            case "run":
                run(options.configfile, flags)
            case "tune":
                tune(options, command, flags)
            case "why":
                from corewise.why import why

                show(why(options.pid, options.seconds))
            case "report":
                from corewise.flow.report_job import write_outputs

                show(write_outputs(Folders(options.results or ownership.latest_folder()))[0])
            case "schema":
                print(schema(), end="")
            case "snakefile":
                print(snakefile())
    except (ConfigError, StoreError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0
