"""It saves its state again and again."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    in_whole_job,
    waste,
)
from corewise.profile.stacks import Stack
from corewise.records.rehearsal import SAVING

SAVERS = ("save_pretrained", "save_checkpoint", "_save_checkpoint", "save_model", "save_file")
SAVES = re.compile(r"\b(torch|np|numpy)\.save\w*\(|\b(pickle|joblib|dill)\.dump\(")
COPIES_STATE = re.compile(r"deepcopy\(.*(model|net|state_dict)")


@dataclass(frozen=True)
class Saving(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It saves or copies its weights too often.",
            f"That takes {self.share:.0%} of the time.",
            "Do it every few minutes, or once an epoch.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    part = facts.time.recurring(_saves)
    place = facts.time.line_or_option(part.line, "checkpoints")
    share, line = facts.job.share(SAVING)
    seen = waste(Saving(part.share), part.share, place, part, explains=("waiting",))
    return seen or in_whole_job(Saving(share), share, line)


def _saves(stack: Stack) -> bool:
    text = stack.line.text if stack.line else ""
    in_library = stack.calls("save", within="torch/serialization.py") or any(
        frame.function in SAVERS and not frame.is_own for frame in stack.frames
    )
    # The line may also call the model, for the very thing that it saves.
    is_named = stack.phase == "other" and (SAVES.search(text) or COPIES_STATE.search(text))
    return stack.phase != "data" and bool(in_library or is_named)
