"""It logs, plots or prints at every step."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)
from corewise.profile.stacks import Stack

LOGGERS = (
    *("logging/", "loguru/", "rich/", "csv.py", "torch/_tensor_str.py", "psutil/", "comet_ml/"),
    *("tensorboard/", "tensorboardX/", "torch/utils/tensorboard/", "wandb/", "mlflow/"),
    *("matplotlib/", "seaborn/", "pandas/io/formats/", "sklearn/metrics/"),
    *("lightning/pytorch/loggers/", "lightning/fabric/loggers/", "pytorch_lightning/loggers/"),
)
# The rest of tqdm's frames only pass on the loop that it counts.
BAR_DRAWS = ("display", "refresh", "set_postfix", "set_description")
WRITES = re.compile(r"\bprint\(|\.(write|writerows?|flush|fsync)\(")


@dataclass(frozen=True)
class Logging(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It logs, plots or prints too often.",
            f"That takes {self.share:.0%} of the time.",
            "Do it every hundredth step, or once an epoch, and log plain numbers.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    if not facts.time.has_model:  # then writing or plotting may be the work itself
        return None
    part = facts.time.recurring(_logs)
    place = facts.time.line_or_option(part.line, "logging")
    return waste(Logging(part.share), part.share, place, part, explains=("waiting",))


def _logs(stack: Stack) -> bool:
    """What a logger or a decorator calls back is the work, and no logging."""
    below = Stack(stack.below_own)
    return below.is_in(*LOGGERS) or below.calls(*BAR_DRAWS, within="tqdm/") or stack.runs(WRITES)
