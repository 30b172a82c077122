"""What is stored of a failure: the reason and the end of the log, without secrets."""

import os
import re

from corewise.processes.log import refused_connections
from corewise.processes.secrets import redact
from corewise.records.work import Work
from corewise.sandbox import KEEPS_CONNECTING
from corewise.system.source_code import SourceCode
from corewise.worker.own_code import is_own

TAIL_LINES = 15
TAIL_WIDTH = 300
# A reason starts with the error and ends with its place.
REASON_START, REASON_END = 600, 200
# What a write meets in a private view and would not meet outside it: docs/trust.md has the list.
VIEW_ERRORS = re.compile(
    "Invalid cross-device link|Read-only file system|Value too large for defined data type"
    "|Permission denied|Device or resource busy|No space left on device|readonly database"
)
REAL_WRITES = "`writes: real` lets each of its many runs change and delete your files for good"
VIEW_HINT = (
    ". A write may have been refused to keep your files safe: send it to the project's folder or "
    f"to $COREWISE_SCRATCH. {REAL_WRITES}"
)
# Hugging Face's libraries are told that they are offline, so they raise these and do not connect.
NOT_IN_HUB_CACHE = re.compile(
    r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to 'https://huggingface"
)
TRACEBACK_LINE = re.compile(r'File "([^"]+)", line (\d+)')
WAYS_ON = (
    "If it downloads something, run it once yourself, so that the files are in place. Otherwise "
    "pass --network (`network: true`), and each of its many runs will really connect"
)


def without_secrets(text: str, work: Work) -> str:
    text = redact(text.encode(errors="replace").decode(), os.environ, work.env)
    # A secret in the command may have the name of a variable that holds another value.
    return redact(text, {}, work.secrets)


def describe(error: Exception, log: str, work: Work) -> tuple[str, str]:
    """Both are cut only after redaction: half a secret is harder to find than a whole one."""
    reason = "it was stopped" if KEEPS_CONNECTING in log else without_secrets(str(error), work)
    if len(reason) > REASON_START + REASON_END:
        reason = f"{reason[:REASON_START]} … {reason[-REASON_END:]}"
    lines = without_secrets(log, work).strip().splitlines()[-TAIL_LINES:]
    tail = "\n".join(line[-TAIL_WIDTH:] for line in lines)
    if not work.network and (wanted := _wanted_connection(f"{log}\n{error}", work)):
        reason += f". It tried to connect to {wanted}, and has no network here. {WAYS_ON}"
    elif work.private and VIEW_ERRORS.search(f"{reason}\n{tail}"):
        reason += VIEW_HINT
    return reason, tail


def _wanted_connection(text: str, work: Work) -> str:
    if refused := refused_connections(text):
        return without_secrets(refused[-1], work)
    if not NOT_IN_HUB_CACHE.search(text):
        return ""
    frames = [(os.path.join(work.folder, path), at) for path, at in TRACEBACK_LINE.findall(text)]
    source = SourceCode(work.folder)
    places = [f" at {source.frame(path, int(line))}" for path, line in frames if is_own(path)]
    return "".join(["huggingface.co", *places[-1:]])
