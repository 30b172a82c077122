"""It builds a model, or reads a file, again and again."""

import itertools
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
from corewise.profile.time_use import Part, TimeUse
from corewise.records.inspection import Frame

BUILDERS = ("from_pretrained", "load_state_dict", "reset_parameters", "load_from_checkpoint")
# What they make in `__init__` or `load` is meant to be kept.
MODEL_LIBRARIES = ("torch/nn/", "transformers/", "sentence_transformers/", "onnxruntime/", "timm/")
LOADERS = ("torch/hub.py", "torch/jit/_serialization.py", "torch/nn/init.py", "spacy/util.py")
READS = re.compile(r"load|read|pars|open|json")
# `with open(...)` and the line that reads it stand this close.
READ_WITHIN_LINES = 3
# A line that opens more files than this, or each less often, is going through a data set.
MOST_FILES = 8
LEAST_OPENINGS = 2


@dataclass(frozen=True)
class Reloads(Evidence):
    share: float
    is_model: bool

    def wording(self) -> Wording:
        if self.is_model:
            return Wording(
                "It builds or loads a model again and again.",
                f"That takes {self.share:.0%} of the time.",
                "Do it once, before the loop, and keep the model.",
            )
        return Wording(
            "It reads the same file again and again.",
            f"That takes {self.share:.0%} of the time.",
            "Read it once, before the loop or in the dataset's `__init__`, and keep what it holds.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    opened = [
        one.place
        for one in time.sightings.repeats
        if one.kind == "open" and one.place and one.variety <= MOST_FILES
        if one.count >= LEAST_OPENINGS * one.variety
    ]
    part = time.recurring(lambda stack: _builds(stack) or _reads_again(stack, opened))
    is_model = part.where(_builds).share > part.share / 4
    place = _outermost_line(part, time) if is_model else part.line
    if is_model and place and place.key not in time.in_model.passes_through:
        ticks = {moment.tick for moment in part.moments}
        part = Part(
            [m for m in time.whole.moments if m.tick in ticks or _is_part_of(m.stack, place)]
        )
    explains: tuple[str, ...] = ("waiting",)
    if time.is_most_of_loading(part):
        explains += ("slow_items", "data_loading")
    return waste(Reloads(part.share, is_model), part.share, place, part, explains)


def _is_part_of(stack: Stack, place: Frame) -> bool:
    """All else that the line does, and reading the weights."""
    is_under = any(frame.key == place.key for frame in stack.own)
    reads_weights = stack.calls("load", within="torch/serialization.py")
    return (is_under or reads_weights) and stack.phase == "other"


def _builds(stack: Stack) -> bool:
    libraries = [frame for frame in stack.frames if not frame.is_own]
    constructs = any(
        frame.function in BUILDERS
        or (frame.function == "__init__" and frame.file.startswith(MODEL_LIBRARIES))
        for frame in libraries
    )
    is_loaded = stack.is_in(*LOADERS) or stack.calls("pipeline", within="transformers/")
    # A library's own forward pass and tokenizer make small objects all the time.
    is_small = stack.phase == "forward" and not stack.calls(*BUILDERS)
    is_tokenizing = stack.calls("__call__", "encode", "generate") and not stack.calls(*BUILDERS)
    return (constructs or is_loaded) and not is_small and not is_tokenizing


def _reads_again(stack: Stack, opened: list[Frame]) -> bool:
    line = stack.line
    if line is None or stack.phase in ("forward", "backward"):
        return False
    after = [line.line - place.line for place in opened if place.file == line.file]
    return bool(READS.search(line.text)) and any(0 <= gap <= READ_WITHIN_LINES for gap in after)


def _outermost_line(part: Part, time: TimeUse) -> Frame | None:
    """The call to move out of the loop, and not the layer that it spends most time in."""
    line = part.line
    stack = next((m.stack for m in part.moments if m.stack.line == line), None)
    running = {frame.key for model in time.sightings.models for frame in model.callers}
    running |= time.in_model.passes_through
    if stack is None or not running:
        return line
    # Not above a library that called back, as a loader does: that line only runs the library.
    inner = stack.frames[: len(stack.frames) - len(stack.below_own)]
    callers = list(itertools.takewhile(lambda frame: frame.is_own, inner[::-1]))
    return next((frame for frame in callers[::-1] if frame.key not in running), line)
