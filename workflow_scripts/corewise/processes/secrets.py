"""Keeps the values of the user's variables out of text that is stored."""

import html
import json
import os
import re
import shlex
from collections.abc import Mapping
from urllib.parse import quote, quote_plus, unquote

from corewise.config.secret_words import LOOKS_RANDOM
from corewise.config.variables import RECORDED

# A shorter value, such as "1" or "xterm", is no secret and would blot out half the log.
MIN_SECRET_LENGTH = 8
# We know that a password is secret, so only one that any text might hold by chance is left.
MIN_PASSWORD_LENGTH = 4
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN|COOKIE", re.IGNORECASE)
URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)(\S+)(?=@)")

Variables = Mapping[str, str | None]


def redact(text: str, shell: Variables, configured: Variables | None = None) -> str:
    """Put `$NAME` for each variable's value. Paths that exist stay, or tracebacks are useless.

    A value from the config's `env`, or one that looks secret, is also found when only a part of it
    was printed, or it was wrapped over lines.
    """
    given = _private(configured or {})
    variables = sorted([*given, *_private(shell)], key=_longest_value_first)
    pieces: dict[str, str] = {}
    for name, value in variables:
        listed = rf"\b({re.escape(name)}(?:=|['\"]: ['\"])){re.escape(value)}"
        is_hidden = len(value) >= MIN_SECRET_LENGTH and not _is_existing_path(value)
        for form in _forms(value) if is_hidden else ():
            text = text.replace(form, f"${name}")
        if value in text:
            text = re.sub(listed, r"\1…", text)
        if is_hidden and _is_guarded(name, value, (name, value) in given):
            pieces |= dict.fromkeys(_pieces(value), name)
    for name, value in variables:
        for password in _passwords(value):
            pieces |= dict.fromkeys(_pieces(password), name)
            for form in _forms(password):
                text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", f"${name}", text)
    return URL_PASSWORD.sub(r"\1…", _without_pieces(text, pieces))


def _private(variables: Variables) -> list[tuple[str, str]]:
    return [(name, value) for name, value in variables.items() if value and name not in RECORDED]


def _is_existing_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)


def _is_guarded(name: str, value: str, is_configured: bool) -> bool:
    """Parts of a path, or of the shell's everyday variables, are all over a traceback."""
    if SECRET_NAME.search(name) or "\n" in value:
        return True
    is_path = value.startswith(("/", "./", "../", "~"))
    return not is_path and (is_configured or LOOKS_RANDOM.search(value) is not None)


def _passwords(value: str) -> set[str]:
    written = {found[2] for found in URL_PASSWORD.finditer(value)}
    return {one for one in written | set(map(unquote, written)) if len(one) >= MIN_PASSWORD_LENGTH}


def _forms(value: str) -> list[str]:
    """The value as Python, JSON, a URL, a page and a shell write it, the longest first."""
    raw = os.fsencode(value)
    forms = {value, quote(raw), quote_plus(raw), html.escape(value), shlex.quote(value).strip("'")}
    forms |= {repr(value)[1:-1], ascii(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]}
    forms |= {repr(form)[1:-1] for form in forms}  # as in the message of an exception
    return sorted(forms, key=len, reverse=True)


def _pieces(value: str) -> set[str]:
    """Every run of letters and digits that is long enough to be secret, whatever lies between."""
    bare = ("".join(filter(str.isalnum, form)) for form in _forms(value))
    return {
        letters[at : at + MIN_SECRET_LENGTH]
        for letters in bare
        for at in range(len(letters) - MIN_SECRET_LENGTH + 1)
    }


def _without_pieces(text: str, pieces: Mapping[str, str]) -> str:
    places = [at for at, character in enumerate(text) if character.isalnum()]
    letters = "".join(text[at] for at in places)
    parts, done = [], 0
    for at in range(len(letters) - MIN_SECRET_LENGTH + 1):
        if name := pieces.get(letters[at : at + MIN_SECRET_LENGTH]):
            if places[at] >= done:
                parts += [text[done : places[at]], f"${name}"]
            done = places[at + MIN_SECRET_LENGTH - 1] + 1
    return "".join([*parts, text[done:]])


def _longest_value_first(variable: tuple[str, str]) -> int:
    """One value may contain another."""
    _, value = variable
    return -len(value)
