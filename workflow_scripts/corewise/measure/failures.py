"""What is stored of a failure: the reason and the end of the log, without secrets."""

import os
import re

from corewise.measure.secrets import redact
from corewise.records.work import Work

TAIL_LINES = 15
TAIL_WIDTH = 300
# A reason starts with the error and ends with its place.
REASON_START, REASON_END = 600, 200
# What a write meets in a private view and would not meet outside it: docs/writes.md has the list.
VIEW_ERRORS = re.compile(
    "Invalid cross-device link|Read-only file system|Value too large for defined data type"
    "|Permission denied|Device or resource busy|No space left on device"
)
VIEW_HINT = "; its private view of the files may be the cause, which `writes: real` would show"


def without_secrets(text: str, work: Work) -> str:
    return redact(text.encode(errors="replace").decode(), os.environ, work.env)


def describe(error: Exception, log: str, work: Work) -> tuple[str, str]:
    """Both are cut only after redaction: half a secret is harder to find than a whole one."""
    reason = without_secrets(str(error), work)
    if len(reason) > REASON_START + REASON_END:
        reason = f"{reason[:REASON_START]} … {reason[-REASON_END:]}"
    lines = without_secrets(log, work).strip().splitlines()[-TAIL_LINES:]
    tail = "\n".join(line[-TAIL_WIDTH:] for line in lines)
    if work.private and VIEW_ERRORS.search(f"{reason}\n{tail}"):
        reason += VIEW_HINT
    return reason, tail
