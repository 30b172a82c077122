"""What the hook must do to run a script as a cell, and when it must not."""

import os

from corewise.records.cells import Layout
from corewise.records.changes import Changes
from corewise.records.errors import SkipError
from corewise.records.sites import Sites
from corewise.settings import SETTINGS
from corewise.worker.script.loader_changes import NOT_SHARDED


def changes_for(layout: Layout, sites: Sites | None) -> Changes:
    """In every mode but `dataloader`, a script keeps the loader workers that it has."""
    settings = {n: value for n, value in layout.settings.items() if not SETTINGS[n].from_outside}
    if layout.as_today:
        return Changes(settings)
    if layout.mode != "dataloader":
        return Changes(settings, layout.native_threads)
    main = sites.loaders[0] if sites and sites.loaders else None
    place = f"{os.path.basename(main.made.file)}:{main.made.line}" if main and main.made else ""
    sharded = [main.dataset] if main and main.may_shard else []
    return Changes(settings, layout.native_threads, layout.loader_workers, place, sharded=sharded)


def require_loader(sites: Sites, count: int) -> None:
    """Raises `SkipError` if the survey has shown that its loader cannot have so many workers."""
    if not sites.loaders:
        raise SkipError("loader workers need a DataLoader, and it used none")
    loader = sites.loaders[0]
    if count == loader.workers:
        return
    if loader.is_iterable and not loader.may_shard:
        raise SkipError(NOT_SHARDED)
    if loader.changes_as_read:
        raise SkipError(
            "its dataset changes as it is read, as with a cache, and workers would each change a "
            "copy that is then lost"
        )
