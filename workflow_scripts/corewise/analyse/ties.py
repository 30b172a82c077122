"""What counts as a tie, for the search, the recommendation and the report alike."""

from corewise.analyse.intervals import Estimate

# Within 3%, a difference is worth nobody's time however sure we are, and false alarms land there.
CLOSE_SHARE = 0.97
# A tie whose interval reaches past these could still hide a gain or a loss that matters.
NARROW = (0.8, 1.12)


def is_close(one: float, other: float) -> bool:
    return min(one, other) >= CLOSE_SHARE * max(one, other)


def is_tie(one: Estimate, other: Estimate) -> bool:
    """They are close, or the rounds cannot part them."""
    return is_close(one.value, other.value) or not (one.beats(other) or other.beats(one))
