"""What to change in a script's source. `advise.editing` does it."""

from __future__ import annotations

from dataclasses import dataclass, field

from corewise.records.sites import ModelSite, Site

# The class through which Hugging Face's Trainer takes its options.
TRAINER_OPTIONS = "TrainingArguments"
# It marks the file as ours. `git apply` and `patch` skip what comes before the first file's name.
PATCH_OPENING = "Written by corewise. Apply it in the config's folder, with `git apply`.\n"
# What a diff names as the earlier version of a new file. Those come last in a patch.
NO_FILE = "/dev/null"
# See `Replace`.
OLD = "__old__"


@dataclass(frozen=True)
class Helper:
    """A function of ours that a fix calls. It is handed over as a module, with all that it uses."""

    module: str
    home: str
    function: str

    @property
    def file(self) -> str:
        return f"{self.module}.py"

    @property
    def import_line(self) -> str:
        return f"from {self.module} import {self.function}"


class Edit:
    """Its text is Python, and may use `torch`."""


@dataclass(frozen=True)
class SetKeywords(Edit):
    site: Site | None
    """With None, the one call of that name in all the user's files."""
    callee: str
    """How the name ends."""
    values: dict[str, str | None]
    """None takes a keyword out."""
    needs: str = ""
    """A keyword that must not be 0 beside these flags. If it may be, they follow it."""


@dataclass(frozen=True)
class Recall(Edit):
    """Gives a call this one argument, and perhaps another name."""

    site: Site
    callee: str
    argument: str
    new_name: str = ""


@dataclass(frozen=True)
class Remove(Edit):
    """A statement that is only this call."""

    site: Site
    callee: str


@dataclass(frozen=True)
class Around(Edit):
    """Puts a statement into a `with` block."""

    site: Site
    context: str
    on_outputs: str = ""
    """If the statement only names the model's outputs, each of them then goes through this."""
    model: ModelSite | None = None


@dataclass(frozen=True)
class OnCall(Edit):
    """Puts one argument of a model's call, and its output, through these. `{}` stands for each."""

    site: Site
    callees: list[str]
    """The expressions that gave the model there, such as `self.net`."""
    argument: int | str
    on_argument: str
    on_output: str = "{}"


@dataclass(frozen=True)
class OnModel(Edit):
    """A line for when the model is made and loaded. It calls the model `model`."""

    model: ModelSite
    line: str
    helper: Helper | None = None
    """If the line calls one, which then returns the model."""


@dataclass(frozen=True)
class AddHelper(Edit):
    """As a new file beside the main one."""

    helper: Helper


@dataclass(frozen=True)
class ToFloat32(Edit):
    """Where the model, and what it is called with, get their dtype."""

    model: ModelSite


@dataclass(frozen=True)
class AtTop(Edit):
    """Of the main file, after its imports."""

    lines: tuple[str, ...]
    imports: tuple[str, ...] = ()
    is_before_imports: bool = False


@dataclass(frozen=True)
class Replace(Edit):
    """Puts other code in place of an expression or a statement."""

    site: Site
    column: int
    old: str
    """As `ast.unparse` writes it. It begins on that line, at about that column."""
    new: str
    """`OLD` stands for the old code, as the user wrote it. With no text, a statement is removed."""
    imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flag(Edit):
    """An option of the script's own, which is added to its command line."""

    word: str


@dataclass(frozen=True)
class FirstOf(Edit):
    """The first that fits the source. With none, the change has no place there."""

    choices: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Patch:
    """A fix as it was written into a copy of the script."""

    diff: str = ""
    """The files' bytes, one to a character, since they may have any encoding."""
    places: dict[str, list[str]] = field(default_factory=dict)
    """By the name of each change that it holds, the lines that this touches."""
    lack: str = ""
    """Why the other changes are not in it."""
    flags: list[str] = field(default_factory=list)
    """The script's own, which make a change with no edit."""


@dataclass(frozen=True)
class PatchedCopy:
    patch: Patch
    files: dict[str, bytes] = field(default_factory=dict)
    """By the real path of each original, or of where a new file goes."""
    moved: dict[str, str] = field(default_factory=dict)
    """Where each `file.py:line` now is. A progress bar is known by its line."""
    tried: dict[str, bytes] = field(default_factory=dict)
    """Those files as the user's own diffs left them, before any of our changes."""
