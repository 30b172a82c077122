"""The config's keys and their types, lenient about spelling and strict about meaning."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)

from corewise.changes import SETTINGS
from corewise.changes.base import Setting
from corewise.config.source import whole
from corewise.config.suggestions import suggest
from corewise.records.modes import MODES
from corewise.records.work import Goal

MAX_THREADS = 4096
MAX_ROUNDS = 10_000
MAX_SECONDS = 7 * 24 * 3600
SEPARATORS = r"\s*[,，、]\s*|\s+"  # noqa: RUF001 - the commas of a Chinese keyboard


def as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    if not isinstance(value, str):
        return value
    try:
        return int(value)
    except ValueError:
        try:
            return whole(value, float(value))
        except ValueError:
            raise ValueError(
                f'expected a number, not "{value}"; write it like 2 or 0.5, with no unit'
            ) from None


def as_percent_or_number(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return as_number(value.strip(" %")) / 100
    return as_number(value)


def as_share(value: Any) -> Any:
    share = as_percent_or_number(value)
    if "%" not in str(value) and isinstance(share, int | float) and share >= 1:
        raise ValueError(f"{value} is no share; write it like 0.05 or 5%")
    return share


def or_auto(value: Any, as_usual: ValidatorFunctionWrapHandler) -> Any:
    word = str(value).strip().lower()
    if word != "auto" and word.startswith("a"):
        raise ValueError(f'expected a number or auto, not "{value}"')
    return word if word == "auto" else as_usual(value)


def or_only(value: Any, as_usual: ValidatorFunctionWrapHandler) -> Any:
    if str(value).strip().lower() == "only":
        return "only"
    try:
        return as_usual(value)
    except ValueError:
        raise ValueError(f'expected true, false or only, not "{value}"') from None


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def as_words(value: Any) -> Any:
    """`2, 4` without its brackets, or `[2, 4]` as text from --config."""
    if isinstance(value, str):
        return [word for word in re.split(SEPARATORS, value.strip("[] ")) if word]
    return as_list(value)


def as_sweep(value: Any) -> Any:
    """Like `as_words`, for values that may be any text: only a comma splits them."""
    if not isinstance(value, str) or "," not in value:
        return as_list(value)
    if re.fullmatch(r"\d{1,3}(,\d{3})+", value):
        raise ValueError(f'"{value}" is one number or several? Drop the commas, or add brackets')
    words = [word.strip() for word in value.split(",") if word.strip()]
    try:
        return [as_number(word) for word in words]
    except ValueError:
        return words if all(re.fullmatch(r"[\w./-]+", word) for word in words) else [value]


def one_of(what: str, choices: Iterable[str]) -> Any:
    known = tuple(choices)

    def check(value: Any) -> str:
        word = str(value).strip().lower().replace("-", "_")
        if word not in known:
            raise ValueError(f'unknown {what} "{value}"; {suggest(word, known)}')
        return word

    return Annotated[Literal[known], BeforeValidator(check)]


def several(item: Any, split: Any = as_words, least: int = 1) -> Any:
    accepted = list[item] | item | str if split is as_words else list[item] | item
    return Annotated[
        list[item], Field(min_length=least), BeforeValidator(split, json_schema_input_type=accepted)
    ]


def number(kind: type, **bounds: Any) -> Any:
    return Annotated[kind, Field(**bounds), BeforeValidator(as_number)]


def as_variables(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for name in value:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)):
            raise ValueError(f'"{name}" is not a variable\'s name; write NAME: value')
    return {name: str(v) if isinstance(v, int | float) else v for name, v in value.items()}


Count: Any = number(int, ge=1, le=MAX_THREADS)
RoundCount: Any = number(int, ge=1, le=MAX_ROUNDS)
Rounds: Any = Annotated[
    RoundCount, WrapValidator(or_auto, json_schema_input_type=RoundCount | Literal["auto"])
]
Share: Any = Annotated[
    float, Field(gt=0, le=1), BeforeValidator(as_share, json_schema_input_type=float | str)
]
Drop: Any = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(as_share, json_schema_input_type=float | str)
]
Error: Any = Annotated[
    float, Field(ge=0), BeforeValidator(as_percent_or_number, json_schema_input_type=float | str)
]
Steps: Any = number(int, ge=1, le=10**9)
Seconds: Any = number(float, gt=0, le=MAX_SECONDS)
SecondsOrAuto: Any = Annotated[
    Seconds, WrapValidator(or_auto, json_schema_input_type=Seconds | Literal["auto"])
]
Megabytes: Any = number(float, gt=0, le=10**9)
Text = Annotated[str, Field(min_length=1)]
Variables = Annotated[
    dict[str, str | None],
    BeforeValidator(as_variables, json_schema_input_type=dict[str, str | float | bool | None]),
]
ModeName: Any = one_of("mode", MODES)
GoalName: Any = one_of("goal", ("throughput", "latency"))
WritesName: Any = one_of("kind of writes", ("private", "real", "auto"))
HeapName: Any = Annotated[
    one_of("kind of heap", ("shared", "independent", "off")),
    # Snakemake's own YAML reader takes `off` for false.
    BeforeValidator(lambda value: "off" if value is False else value),
]
Inspect: Any = Annotated[
    bool, WrapValidator(or_only, json_schema_input_type=bool | Literal["only"])
]
Counts: Any = several(Count)
Texts: Any = several(Text, as_list)
ModeNames: Any = several(ModeName, least=0)
Changes: Any = several(one_of("mode or setting", [*SETTINGS, *MODES]), least=0)
SweepValues = Annotated[
    list[Any], Field(min_length=1), BeforeValidator(as_sweep, json_schema_input_type=Any)
]


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def _value_type(setting: Setting) -> Any:
    if isinstance(setting.values, tuple):
        return one_of(setting.name, setting.values)
    return {
        "count": Count,
        "flag": bool,
        "seconds": Seconds,
        "variables": Variables,
        "arguments": dict[str, Any],
        "files": Texts,
    }[setting.values]


def _settings_section(title: str, listed: bool) -> Any:
    fields: dict[str, Any] = {}
    for name, setting in SETTINGS.items():
        kind = _value_type(setting)
        fields[name] = (several(kind) if listed else kind, Field(None, description=setting.about))
    return create_model(title, __base__=ConfigSection, **fields)


SettingValues: Any = _settings_section("SettingValues", listed=False)
SettingLists: Any = _settings_section("SettingLists", listed=True)


class Today(ConfigSection):
    mode: ModeName = "default"
    """The mode that your program uses now."""
    threads: Count = None
    """Its count of threads, processes or loader workers."""
    settings: SettingValues = SettingValues()
    """The settings that it uses now, one value each."""


class Tune(ConfigSection):
    goal: GoalName = "throughput"
    """`throughput`, or `latency` among the changes that also raise throughput."""
    budget: Seconds = 300.0
    """Seconds to spend on this workload, over all values of its sweep."""
    max_memory_mb: Megabytes = None
    """Recommend nothing that needs more memory."""
    max_latency_p95_s: Seconds = None
    """Recommend nothing with slower steps."""


def _as_tune(value: Any) -> Any:
    word = str(value).lower()
    if word in ("false", "no", "off"):
        return None
    return {} if word in ("true", "yes", "on") else value


class SharedKeys(ConfigSection):
    """The keys that stand at the top, or on one workload."""

    rounds: Rounds = 5
    """Separate jobs for each cell; `auto` takes as many as it needs to reach `margin`."""
    margin: Share = None
    """The half-width of an interval to aim for; 0.05 with `rounds: auto`."""
    seconds: Seconds = 0.5
    """Least timed seconds for each side in one job."""
    timeout: Seconds = 300.0
    """Longest wait, in seconds, for one build, one turn or one run of a command."""
    threads: Counts = Field(default=[2, 4])
    """The counts of threads, processes or workers to try."""
    writes: WritesName = "private"
    """`private` throws away what a run writes; with `real`, each run changes your files."""
    network: bool | None = None
    """Whether a run may connect to other programs; if absent, only with `writes: real`."""
    heap: HeapName = "shared"
    """A round's sides get a `shared` seeded heap, `independent` ones, or with `off` none."""
    fresh: bool = False
    """Start a new interpreter for every side, and fork none from one that has imported."""
    inspect: Inspect = True
    """Whether one more run shows where the time goes; with `only`, no matrix is run."""

    @property
    def is_private(self) -> bool:
        return bool(self.writes != "real")

    @property
    def has_network(self) -> bool:
        return not self.is_private if self.network is None else self.network


class Workload(SharedKeys):
    name: Text | None = None
    """Its name in the results."""
    use: Text | None = None
    """A built-in's name, file.py:function or package.module:function."""
    command: Text | None = None
    """A shell command, instead of `use`. It runs many times: see `writes`."""
    params: dict[str, Any] = {}
    """Keyword arguments for the function."""
    sweep: dict[str, SweepValues] = {}
    """Arguments to vary; each value is other work, with its own baseline."""
    modes: ModeNames = None
    """The modes to try; all that fit, if absent."""
    settings: SettingLists = SettingLists()
    """Other ways to do the same work."""
    python: Texts = None
    """The interpreter, 3.9 or newer, or several to compare with the first."""
    env: Variables = {}
    """Variables on top of your shell's; null unsets one."""
    today: Today = Today()
    """What `default` runs: a `mode`, its `threads` and `settings`."""
    steps: Steps = None
    """Steps in a turn, shared among the workers; calibrated if absent."""
    watch: Texts = Field(default=[])
    """More files whose change makes results stale."""
    stop_after: SecondsOrAuto = None
    """Time a command's steps: for as long as it takes with `auto`, or for this many seconds."""
    progress: Text | None = None
    """A regex: each matching line of a command's output is a step, or has their count."""
    tune: Annotated[Tune | None, BeforeValidator(_as_tune, json_schema_input_type=Tune | bool)] = (
        None
    )
    """Search for the fastest way to run it."""
    against: Text | None = None
    """Another workload's name: says whether this one's `default` is faster than that one's."""
    rev: Text | None = None
    """A git commit, whose files it runs in place of the working tree's."""
    prove: bool = False
    """With `against`: judge the whole job and its results, and not a few steps."""
    try_: Texts = Field(default=[], alias="try")
    """Files with diffs of your own, which the tuner tries alone and with its changes."""
    allow: Changes = Field(default=[])
    """Modes and settings that may be recommended though they alter the results."""
    max_error: Error = None
    """The largest `output_error` that `allow` accepts."""
    max_score_drop: Drop = Goal.max_score_drop
    """The share of the workload's own "score" that an allowed change may cost."""


class Config(SharedKeys):
    model_config = ConfigDict(title="corewise config")

    results: Text = "results"
    """The output folder, relative to the working directory."""
    workloads: Annotated[
        list[Workload],
        Field(min_length=1),
        BeforeValidator(as_list, json_schema_input_type=list[Workload] | Workload),
    ]
    """What to measure."""


def keys_of(section: type[BaseModel]) -> list[str]:
    """As the user spells them."""
    return [field.alias or name for name, field in section.model_fields.items()]


def section_at(place: Iterable[str | int]) -> type[BaseModel] | None:
    """The section whose keys stand at this place, if they are ours and not the user's."""
    section: type[BaseModel] | None = Config
    for key in place:
        if isinstance(key, str) and section is not None:
            kind = section.model_fields[key].annotation if key in section.model_fields else None
            inner = [part for part in (kind, *get_args(kind)) if isinstance(part, type)]
            section = next((part for part in inner if issubclass(part, ConfigSection)), None)
    return section
