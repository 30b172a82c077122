"""The words for when the time goes to getting the data ready."""

from corewise.analyse.causes.data_loading import Starved
from corewise.analyse.causes.slow_conversion import Converting
from corewise.analyse.causes.slow_items import OversizedImages, SlowItems
from corewise.analyse.causes.worker_restarts import Restarts
from corewise.report import words
from corewise.report.causes.base import Wording, wording

AHEAD_OF_TIME = "Do that work once, ahead of time or in the dataset's `__init__`, and keep it."
IF_STATELESS = (
    "Workers are safe only if the dataset has no stream, open file or generator of its own; "
    "`corewise why -- COMMAND` checks that."
)
BY_LIBRARY = {
    "pandas": "Turn the columns into NumPy arrays once, with `to_numpy()`, and index those.",
    "transformers": "Tokenize once, ahead of time, or a whole batch at a time.",
}


@wording.register
def _starved(seen: Starved) -> Wording:
    evidence = f"Its main thread is idle {seen.share:.0%} of the time"
    if seen.is_timed:
        evidence = f"It spends {seen.share:.0%} of its time getting the next batch"
    workers = words.count(seen.workers, "loader worker") if seen.workers else "no loader workers"
    evidence += f", with {workers}."
    if seen.replay_gain:
        evidence += (
            f" Given the same batch again and again, it ran {seen.replay_gain:.1f}× as fast."
        )
    return Wording("The model waits for its data.", evidence, _loader_remedy(seen))


def _loader_remedy(seen: Starved) -> str:
    if seen.against_workers:
        return f"Make each item cheaper. Leave its workers as they are: {seen.against_workers}."
    if seen.more_workers:
        remedy = f"Give the DataLoader num_workers={seen.more_workers}"
        if seen.threads_left:
            remedy += f" and call torch.set_num_threads({seen.threads_left})"
        unknown = "" if seen.workers or seen.against_workers is not None else f" {IF_STATELESS}"
        return f"{remedy}, or make each item cheaper.{unknown}"
    if not seen.has_cheap_items:
        return "No core is free for more workers, so make each item cheaper."
    whole_batches = "slice whole batches out of the tensors in place of single items"
    if seen.workers:
        return f"Its items cost less than passing them on: set num_workers=0, or {whole_batches}."
    return f"Its items cost little, so workers would not help; {whole_batches}."


@wording.register
def _slow_items(seen: SlowItems) -> Wording:
    each = f", {words.duration(seen.item_s)} for each" if seen.item_s else ""
    where = f", mostly in {seen.library}" if seen.library else ""
    remedy = BY_LIBRARY.get(seen.library, AHEAD_OF_TIME)
    if seen.waits:
        where, remedy = ", mostly waiting", "Keep a local copy of what it waits for."
    return Wording(
        "The items of its dataset are slow to make.",
        f"They take {seen.share:.0%} of the time{each}{where}.",
        remedy,
    )


@wording.register
def _oversized_images(seen: OversizedImages) -> Wording:
    return Wording(
        "It decodes large images only to shrink them.",
        f"That takes {seen.share:.0%} of the time. An image has {seen.decoded_pixels:,} pixels, "
        f"and the model gets {seen.used_pixels:,}.",
        "Shrink the files once, ahead of time. For JPEGs, `image.draft(...)` after `open` skips "
        "most of the decoding.",
    )


@wording.register
def _converting(seen: Converting) -> Wording:
    warned = " torch warns of that line too." if seen.is_warned_of else ""
    return Wording(
        "It converts between lists and tensors, which goes one number at a time.",
        f"That takes {seen.share:.0%} of the time.{warned}",
        "Keep the data in arrays: use `torch.from_numpy(np.stack(...))` or `torch.stack(...)`, or "
        "convert it once before the loop.",
    )


@wording.register
def _restarts(seen: Restarts) -> Wording:
    loader = seen.loader
    share = f"{seen.share:.0%} of the time"
    if loader.starts < 2:
        share = f"which going by the loader's length will be {share}"
    remedy = "Give the DataLoader `persistent_workers=True`"
    if loader.times_made > 1:
        remedy = "Make the DataLoader once, before the loop, with `persistent_workers=True`"
    remedy += "; they then keep their first copy of the dataset."
    if seen.against_keeping_them:
        remedy = f"Use longer epochs or fewer workers, since {seen.against_keeping_them}."
    return Wording(
        "Its loader starts new workers for every epoch.",
        f"Starting {words.count(loader.workers, 'worker')} takes {words.duration(loader.start_s)} "
        f"each time, {share}.",
        remedy,
    )
