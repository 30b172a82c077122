"""It saves its state again and again."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.stacks import Stack
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    waste,
)

SAVERS = ("save_pretrained", "save_checkpoint", "_save_checkpoint", "save_model", "save_file")
SAVES = re.compile(r"\b(torch|np|numpy)\.save\w*\(|\b(pickle|joblib|dill)\.dump\(")
COPIES_STATE = re.compile(r"deepcopy\(.*(model|net|state_dict)")


@dataclass(frozen=True)
class Saving(Evidence):
    share: float


def suspect(facts: Facts) -> Suspicion | None:
    part = facts.time.recurring(_saves)
    place = facts.time.line_or_option(part.line, "checkpoints")
    return waste(Saving(part.share), part.share, place, part, explains=("waiting",))


def _saves(stack: Stack) -> bool:
    text = stack.line.text if stack.line else ""
    in_library = stack.calls("save", within="torch/serialization.py") or any(
        frame.function in SAVERS and not frame.is_own for frame in stack.frames
    )
    is_named = SAVES.search(text) or COPIES_STATE.search(text)
    return stack.phase != "data" and bool(in_library or is_named)
