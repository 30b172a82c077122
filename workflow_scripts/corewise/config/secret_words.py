"""Finds the secrets in a command, in `params` and in settings, by the names that they are given."""

import re
from collections.abc import Mapping
from typing import Any

# The last word of a name says what its value is: `--hf-token`, but not `--token-limit`.
SECRET_ENDING = re.compile(
    r"(?i)((token|secret|passw(or)?d|passphrase|apikey|credentials?|authorization|cookie)"
    r"|(\b|_)(key|pass|auth|dsn))(_id|-id)?$"
)
# These name a column or a word of the vocabulary.
NO_SECRET = re.compile(
    r"(?i)(\b|_)((pad|[be]os|unk|mask|cls|sep|stop|start|end|placeholder|per)[_-]token"
    r"|(sort|label|text|image|input|target|metric|state|data|model|cache)[_-]key)$"
)
SWITCHES = re.compile(r"(?i)true|false|yes|no|on|off|none|null|\d{1,3}|")
NAME = r"(?<![\w.-])(?P<name>-{0,2}[A-Za-z_][\w.-]*)"
VALUE = r"""(?P<value>'[^']*'|"[^"]*"|[^\s'";&|<>]+)"""
# Each has the secret as `value`. Where it has a `name`, that must be a secret's.
PLACES = [
    re.compile(r"://[^\s:/@]*:(?P<value>[^\s'\"]+)(?=@)"),
    re.compile(r"https?://(?P<value>[\w-]{16,})(?=@)"),
    re.compile(r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +(?P<value>[\w.~+/=-]{8,})"),
    re.compile(rf"""{NAME}(?==(?:{VALUE}))"""),
    re.compile(rf"""(?<![\w.-])(?P<name>--?[A-Za-z][\w.-]*)(?=[ \t]+(?!-){VALUE})"""),
    re.compile(rf"""{NAME}(?=['"]?: *(?![Bb]earer |Basic |[Tt]oken ){VALUE})"""),
    # The keys of Hugging Face, OpenAI, GitHub, GitLab, Slack and AWS say what they are.
    re.compile(r"\b(?P<value>(hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)[\w-]{16,})"),
]
# Letters and digits mixed, for longer than words and version numbers run.
LOOKS_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")
PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
# A shorter value might stand in any text by chance.
LEAST_SHELL_SECRET = 8


def is_secret_name(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(SECRET_ENDING.search(spaced)) and not NO_SECRET.search(spaced)


class Hider:
    """Puts `${NAME}` for each secret. Two values of one name get two placeholders."""

    def __init__(self, shell: Mapping[str, str]) -> None:
        """The shell has put its variables' values into a command before we see it."""
        self.shell = {
            value: name
            for name, value in shell.items()
            if is_secret_name(name) and len(value) >= LEAST_SHELL_SECRET
            if not value.startswith("/")
        }
        self.found: dict[str, str] = {}
        """Each secret that was hidden, by the name in its placeholder."""

    def text(self, text: str) -> str:
        for value, name in self.shell.items():
            if value in text:
                text = text.replace(value, self._placeholder(name, value))
        for pattern in PLACES:
            for found in reversed(list(pattern.finditer(text))):
                name = found.groupdict().get("name", "SECRET")
                value = found["value"].strip("'\"")
                if is_secret_name(name) and _may_be_secret(value):
                    start, end = found.span("value")
                    text = text[:start] + self._placeholder(name, value) + text[end:]
        return text

    def data(self, value: Any, name: str = "") -> Any:
        """For JSON data, whose keys name its values."""
        if isinstance(value, dict):
            return {key: self.data(one, key) for key, one in value.items()}
        if isinstance(value, list):
            return [self.data(one, name) for one in value]
        is_named = is_secret_name(name) and isinstance(value, str | int)
        is_random = isinstance(value, str) and name.isupper() and LOOKS_RANDOM.fullmatch(value)
        if (is_named or is_random) and _may_be_secret(str(value)):
            return self._placeholder(name, str(value))
        return self.text(value) if isinstance(value, str) else value

    def _placeholder(self, name: str, value: str) -> str:
        stem = name = re.sub(r"\W+", "_", name.lstrip("-")).upper()
        copies = 1
        while self.found.setdefault(name, value) != value:
            copies += 1
            name = f"{stem}_{copies}"
        return f"${{{name}}}"


def _may_be_secret(value: str) -> bool:
    """`$TOKEN` and `$(cat file)` are not yet the secret."""
    return not SWITCHES.fullmatch(value) and not re.fullmatch(r"\$(\w+|\{\w+\}|\(.*)", value)
