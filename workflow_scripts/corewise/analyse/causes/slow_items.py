"""Each item of its dataset takes long to make."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.stacks import FETCHER, Stack
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    loader_ceiling,
    waste,
)
from corewise.analyse.time_use import CHEAP_ITEM_S

# Even light work on each item takes a tenth or two of a small model's step.
LEAST_SHARE = 0.25
# From twice the width and height, most of what is decoded is thrown away.
OVERSIZED = 4
COLLATOR = "torch/utils/data/_utils/collate.py"
DECODERS = ("PIL/", "torchvision/io/", "imageio/", "skimage/io/")


@dataclass(frozen=True)
class SlowItems(Evidence):
    share: float
    item_s: float | None
    library: str
    """The one that takes most of that, if any does."""
    waits: bool


@dataclass(frozen=True)
class OversizedImages(Evidence):
    share: float
    decoded_pixels: int
    used_pixels: int


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    loading = time.whole.phase("data")
    part = loading.where(_makes_an_item)
    item_s = time.item_seconds(part)
    if part.share < LEAST_SHARE or (item_s is not None and item_s < CHEAP_ITEM_S):
        return None
    waits = not facts.loading_computes
    in_own_code = part.where(_is_in_own_code)
    evidence: Evidence = SlowItems(part.share, item_s, in_own_code.main_library, waits)
    decoded = time.sightings.decoded_pixels
    used = max((model.pixels for model in time.sightings.models), default=0)
    if 0 < OVERSIZED * used <= decoded and part.where(_decodes).share > part.share / 2:
        evidence = OversizedImages(part.share, decoded, used)
    made = next((loader.made for loader in time.sightings.loaders), None)
    place = in_own_code.line or time.mention("images") or made
    found = waste(evidence, part.share, place, part, explains=("waiting",))
    if found and time.is_most_of_loading(part) and not waits:
        # Cheaper items could then gain all that any change to the loader can.
        return replace(found, ceiling=loader_ceiling(facts, loading.share))
    return found


def _makes_an_item(stack: Stack) -> bool:
    """Or collates a batch in the user's own way."""
    return stack.is_in(FETCHER) and (_is_in_own_code(stack) or not stack.is_in(COLLATOR))


def _is_in_own_code(stack: Stack) -> bool:
    """Whether its line is one that the loader has called, and not the one that calls the loader."""
    return not Stack(stack.below_own).is_in(FETCHER)


def _decodes(stack: Stack) -> bool:
    return stack.is_in(*DECODERS)
