"""What the hook must do to run a script as a cell, and when it must not."""

import os
from dataclasses import replace

from corewise.records.cells import Layout
from corewise.records.changes import Changes
from corewise.records.errors import SkipError
from corewise.records.sites import Site, Sites
from corewise.records.work import Profile
from corewise.changes import SETTINGS


def changes_for(layout: Layout, sites: Sites | None) -> Changes:
    """In every mode but `dataloader`, a script keeps the loader workers that it has."""
    settings = {n: value for n, value in layout.settings.items() if not SETTINGS[n].from_outside}
    lines = {name: SETTINGS[name].only_at(sites) for name in settings if sites}
    places = {name: list(map(_place, found)) for name, found in lines.items() if found}
    changes = Changes(settings, places=places)
    if layout.as_today:
        return changes
    changes = replace(changes, threads=layout.native_threads)
    if layout.mode != "dataloader":
        return changes
    main = sites.loaders[0] if sites and sites.loaders else None
    return replace(
        changes,
        loader_workers=layout.loader_workers,
        loader_place=_place(main.made) if main and main.made else "",
        sharded=[main.dataset] if main and main.may_shard else [],
    )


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


def _place(site: Site) -> str:
    return f"{os.path.basename(site.file)}:{site.line}"
