"""Each item of its dataset takes long to make."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    loader_ceiling,
    waste,
)
from corewise.profile.stacks import FETCHER, Stack
from corewise.profile.time_use import CHEAP_ITEM_S
from corewise.records import phrases

# Even light work on each item takes a tenth or two of a small model's step.
LEAST_SHARE = 0.25
# From twice the width and height, most of what is decoded is thrown away.
OVERSIZED = 4
COLLATOR = "torch/utils/data/_utils/collate.py"
DECODERS = ("PIL/", "torchvision/io/", "imageio/", "skimage/io/")
AHEAD_OF_TIME = "Do that work once, ahead of time or in the dataset's `__init__`, and keep it."
BY_LIBRARY = {
    "pandas": "Turn the columns into NumPy arrays once, with `to_numpy()`, and index those.",
    "transformers": "Tokenize once, ahead of time, or a whole batch at a time.",
}


@dataclass(frozen=True)
class SlowItems(Evidence):
    share: float
    item_s: float | None
    library: str
    """The one that takes most of that, if any does."""
    waits: bool

    def wording(self) -> Wording:
        each = f", {phrases.duration(self.item_s)} for each" if self.item_s else ""
        where = f", mostly in {self.library}" if self.library else ""
        remedy = BY_LIBRARY.get(self.library, AHEAD_OF_TIME)
        if self.waits:
            where, remedy = ", mostly waiting", "Keep a local copy of what it waits for."
        return Wording(
            "The items of its dataset are slow to make.",
            f"They take {self.share:.0%} of the time{each}{where}.",
            remedy,
        )


@dataclass(frozen=True)
class OversizedImages(Evidence):
    share: float
    decoded_pixels: int
    used_pixels: int

    def wording(self) -> Wording:
        return Wording(
            "It decodes large images only to shrink them.",
            f"That takes {self.share:.0%} of the time. An image has {self.decoded_pixels:,} "
            f"pixels, and the model gets {self.used_pixels:,}.",
            "Shrink the files once, ahead of time. For JPEGs, `image.draft(...)` after `open` "
            "skips most of the decoding.",
        )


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
