"""What a cell changes in a script, and when its loader must be left alone."""

from corewise.changes import SETTINGS
from corewise.records.cells import Layout
from corewise.records.changes import Changes
from corewise.records.errors import SkipError
from corewise.records.work import Profile


def changes_for(layout: Layout) -> Changes:
    """In every mode but `dataloader`, a script keeps the loader workers that it has."""
    settings = {n: value for n, value in layout.settings.items() if not SETTINGS[n].from_outside}
    if layout.as_today:
        return Changes(settings)
    workers = layout.loader_workers if layout.mode == "dataloader" else None
    return Changes(settings, layout.native_threads, workers)


def require_loader(profile: Profile, count: int) -> None:
    """Raises `SkipError` if the survey has shown that its loader cannot have so many workers."""
    loader = profile.loader
    if loader is None:
        if profile.sites:
            raise SkipError("loader workers need a DataLoader, and it used none")
        return
    # A function's run shows by itself whether its iterable dataset shards.
    is_seen_in_the_run = profile.sites is None and loader.is_iterable
    if count != loader.workers and loader.against_workers and not is_seen_in_the_run:
        raise SkipError(loader.against_workers)
