"""What a sampled stack shows: its phase, whether it waits, and whose code it is in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from corewise.records.inspection import Frame

MODELS_PHASES = ("forward", "backward", "optimizer")
PHASES = ("data", *MODELS_PHASES, "other")
LOADERS = ("torch/utils/data/", "accelerate/data_loader.py", "torchdata/")
FETCHER = "torch/utils/data/_utils/fetch.py"
BACKWARD = ("torch/autograd/__init__.py", "torch/autograd/graph.py")
OPTIMIZERS = ("torch/optim/", "torch/nn/utils/clip_grad.py")
MODULE = "torch/nn/modules/module.py"
TRANSFORMS = ("torchvision/transforms/", "torchaudio/transforms/")
# The standard library's ways to wait for another thread or process.
WAITS = (
    *("threading.py", "queue.py", "selectors.py", "subprocess.py"),
    *("multiprocessing/", "concurrent/futures/", "joblib/parallel.py"),
)
# Those that are written in C, and so show only in the line that calls them.
WAITING_CALL = re.compile(r"\bsleep\(|\.(wait|acquire)\(|\.(get|join|recv|result)\(\)")


@dataclass(frozen=True)
class Stack:
    frames: Sequence[Frame]
    """The outermost first."""

    def is_in(self, *files: str) -> bool:
        """Whether it passes through a library's file that starts with one of these."""
        return any(not one.is_own and one.file.startswith(files) for one in self.frames)

    def calls(self, *functions: str, within: str = "") -> bool:
        return any(one.function in functions and one.file.startswith(within) for one in self.frames)

    def runs(self, call: re.Pattern[str]) -> bool:
        """Whether it is in a line of the user's with such a call, and in nothing below that."""
        return bool(self.frames and call.search(self.frames[-1].text))

    @cached_property
    def own(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.is_own]

    @property
    def line(self) -> Frame | None:
        """The user's line that its time is charged to."""
        return self.own[-1] if self.own else None

    @property
    def below_own(self) -> Sequence[Frame]:
        """The libraries' frames that its line has called."""
        own = [at for at, frame in enumerate(self.frames) if frame.is_own]
        return self.frames[max(own, default=-1) + 1 :]

    @cached_property
    def phase(self) -> str:
        if self.is_in(*LOADERS):
            return "data"
        if self.is_in(*BACKWARD):
            return "backward"
        if self._is_in_a_model():
            return "forward"
        # Lightning and LBFGS run the whole step inside the optimizer's.
        has_closure = any("closure" in frame.function for frame in self.frames[self._optimizer :])
        if self._optimizer < len(self.frames) and not has_closure:
            return "optimizer"
        return "optimizer" if self.calls("zero_grad") else "other"

    @property
    def waits_in_library(self) -> bool:
        """With no frames, it is in corewise's own loop."""
        return all(not one.is_own and one.file.startswith(WAITS) for one in self.frames[-1:])

    @property
    def waits(self) -> bool:
        return self.waits_in_library or self.runs(WAITING_CALL)

    @property
    def is_importing(self) -> bool:
        return self.is_in("<frozen importlib", "importlib/_bootstrap", "multiprocessing/spawn.py")

    @cached_property
    def _optimizer(self) -> int:
        inside = (at for at, one in enumerate(self.frames) if one.file.startswith(OPTIMIZERS))
        return next(inside, len(self.frames))

    def _is_in_a_model(self) -> bool:
        is_called = self.calls("_call_impl", within=MODULE) or self.calls("forward")
        is_loss = self.is_in("torch/nn/functional.py")
        return (is_called or is_loss) and not self.is_in(*TRANSFORMS)
