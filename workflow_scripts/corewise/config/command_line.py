"""What can be told of a shell command without running it."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from corewise.records.notebooks import PYTHON_FILES, is_notebook

# Text that the shell takes as it stands.
LITERAL = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")"""
ASSIGNMENT = rf"[A-Za-z_]\w*={LITERAL}*"
THEN = r"\s*(?:&&|;|\n)\s*"
CHANGE_FOLDER = re.compile(rf"\s*cd\s+{LITERAL}+{THEN}")
EXPORT = re.compile(rf"\s*export((?:[ \t]+{ASSIGNMENT})+){THEN}")
PREFIX = re.compile(rf"\s*(?:env\s+)?((?:{ASSIGNMENT}[ \t]+)+)(?![\s-])")
PLAIN_WORDS = re.compile(rf"(?:{LITERAL}|[ \t])+")
# We give each run values of our own for these, and those in a command must still win.
STAY_IN_PLACE = ("PATH", "HOME", "TMPDIR", "TMP", "TEMP")


@dataclass(frozen=True)
class CommandLine:
    """`cd src && A=1 python train.py` is the opening, the variable A, and the rest."""

    opening: str
    variables: dict[str, str]
    """Those that it sets for all that follows, so that we may set them instead."""
    rest: str

    @classmethod
    def of(cls, command: str) -> "CommandLine":
        variables: dict[str, str] = {}
        opening, rest = "", command
        while found := CHANGE_FOLDER.match(rest) or EXPORT.match(rest):
            if found.re is CHANGE_FOLDER:
                opening += found[0]
            elif assigned := _movable(found[1], ""):
                variables |= assigned
            else:
                break
            rest = rest[found.end() :]
        if found := PREFIX.match(rest):
            after = rest[found.end() :]
            if _is_one_program(after) and (assigned := _movable(found[1], after)):
                variables, rest = variables | assigned, after
        return cls(opening, variables, rest)

    def without(self, names: Collection[str]) -> str:
        kept = [
            f"{n}={shlex.quote(value)} " for n, value in self.variables.items() if n not in names
        ]
        if kept and not (_is_one_program(self.rest) and "$" not in self.rest):
            return f"{self.opening}export {''.join(kept)}&& {self.rest}"
        return f"{self.opening}{''.join(kept)}{self.rest}"

    @property
    def bare(self) -> str:
        return self.opening + self.rest

    @property
    def python(self) -> str | None:
        """The interpreter that it starts with, by its name or its path."""
        first = re.match(rf"\s*({LITERAL}+)\s", self.rest)
        word = shlex.split(first[1])[0] if first and not self.opening else ""
        return word if re.fullmatch(r"([^=]*/)?python[\d.]*t?", word) else None

    @property
    def python_words(self) -> list[str] | None:
        """What follows `python`, if the command is only that, with a script or `-m`."""
        if self.python is None or not PLAIN_WORDS.fullmatch(self.rest.strip()):
            return None
        words = shlex.split(self.rest)[1:]
        words = words[1:] if words[:1] == ["-u"] else words
        is_module = words[:1] == ["-m"] and len(words) > 1
        return words if is_module or (words and words[0].endswith(PYTHON_FILES)) else None

    @property
    def notebook(self) -> str | None:
        """The notebook that it gives to `python`, which can run that only with our hook."""
        first = (self.python_words or [""])[0]
        return first if is_notebook(first) else None

    @property
    def is_plain(self) -> bool:
        """One program and its arguments, which needs no shell."""
        return not (self.opening or self.variables) and bool(PLAIN_WORDS.fullmatch(self.rest))

    @property
    def has_pipe(self) -> bool:
        return bool({"|", "|&"} & set(tokens(self.rest)))


def with_flags(command: str, flags: Collection[str]) -> str:
    """`--name=value` takes the place of one with another value."""
    for flag in flags:
        name = re.escape(flag.partition("=")[0])
        command, count = re.subn(rf"(?<!\S){name}=\S+", flag, command)
        command += "" if count else f" {flag}"
    return command


def tokens(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def _movable(assignments: str, after: str) -> dict[str, str]:
    """Empty unless all are. In `A=1 echo $A`, the shell does not see that A."""
    found = dict(word.split("=", 1) for word in shlex.split(assignments))
    is_read = any(re.search(rf"\$\{{?{name}\b", after) for name in found)
    return {} if is_read or any(name in STAY_IN_PLACE for name in found) else found


def _is_one_program(command: str) -> bool:
    """Or one whose output goes on to `tee`."""
    words = tokens(command)
    piped_into = [words[at + 1 : at + 2] for at, word in enumerate(words) if word in ("|", "|&")]
    has_more = "\n" in command.strip() or bool({"&&", "||", ";", "&", "("} & set(words))
    return not has_more and all(program == ["tee"] for program in piped_into)
