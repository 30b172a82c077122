"""Takes the randomness out of a script, so that two runs can be compared."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.base import has_images
from corewise.runtimes.ambient import random_state
from corewise.worker.imports import after_import
from corewise.worker.values import mark

# They fill their result in the order of its memory.
FOLLOW_MEMORY = ("dropout", "alpha_dropout", "rand_like", "randn_like")


def seed_as_they_load(base: int = 0) -> None:
    """Ranks must still differ from each other."""
    rank = zlib.crc32(os.environ.get("RANK", "").encode(), base)
    random.seed(rank)
    after_import("torch", lambda torch: torch.default_generator.manual_seed(rank))
    after_import("numpy.random", functools.partial(_seed_numpy, rank))


def seed(number: int) -> None:
    random.seed(number)
    sys.modules["torch"].default_generator.manual_seed(number)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(number)


def tell_first_batches(torch: Any, tell: Callable[..., None]) -> None:
    """From one seed, the workers of a stream that is not sharded all begin with the same batch."""
    kind = torch.utils.data._utils.fetch._IterableDatasetFetcher
    plain = kind.fetch

    def fetch(fetcher: Any, indices: Any) -> Any:
        worker = torch.utils.data.get_worker_info()
        if worker is None or vars(fetcher).get("_corewise_has_fetched"):
            return plain(fetcher, indices)
        fetcher._corewise_has_fetched = True
        with _seeded(0):
            batch = plain(fetcher, indices)
        tell(first_batch=[type(fetcher.dataset).__name__, worker.id, mark(batch)])
        return batch

    kind.fetch = fetch


def seed_loaders(
    torch: Any, base: int, untimed: Callable[[], Any], note_draw: Callable[[str], None]
) -> None:
    """For a whole run: each epoch's order and each batch's draws are the same with any workers."""
    data, epochs = torch.utils.data, itertools.count()

    def seeding(owner: Any, name: str, seed_for: Callable[..., Any], draw: str = "") -> None:
        plain = getattr(owner, name)

        def seeded(*args: Any) -> Any:
            if (key := seed_for(*args)) is None:
                return plain(*args)
            context = _seeded(zlib.crc32(repr(key).encode(), base))
            with untimed():
                context.__enter__()
                before = random_state()
            try:
                return plain(*args)
            finally:
                with untimed():
                    if draw and random_state() != before:
                        note_draw(draw)
                    context.__exit__(None, None, None)

        setattr(owner, name, seeded)

    def for_an_epoch(iterator: Any) -> int | None:
        """A sampler draws its order when it is first asked, which workers do earlier."""
        if vars(iterator).get("_corewise_order") is iterator._sampler_iter:
            return None
        iterator._corewise_order = iterator._sampler_iter
        return next(epochs)

    def for_a_stream(fetcher: Any, _: Any) -> tuple[int, int]:
        fetcher._corewise_fetches = vars(fetcher).get("_corewise_fetches", 0) + 1
        return getattr(data.get_worker_info(), "id", 0), fetcher._corewise_fetches

    starts = itertools.count()
    seeding(data.DataLoader, "__iter__", lambda _: ("start", next(starts)))
    seeding(data.dataloader._BaseDataLoaderIter, "_next_index", for_an_epoch, "order")
    seeding(data._utils.fetch._MapDatasetFetcher, "fetch", lambda _, indices: indices, "loading")
    seeding(data._utils.fetch._IterableDatasetFetcher, "fetch", for_a_stream, "loading")


def may_draw_by_layout(model: Any) -> bool:
    """Only images get another layout. `in_logical_order` would make torch compile twice."""
    is_compiled = any(
        "_orig_mod" in layer._modules or vars(layer).get("_compiled_call_impl")
        for layer in model.modules()
    )
    return has_images(model) and not is_compiled


@functools.cache
def in_logical_order(torch: Any, tell: Callable[..., Any]) -> Any:
    """A context in which random masks do not depend on how their tensor lies in memory."""

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            is_drawn = getattr(function, "__name__", "") in FOLLOW_MEMORY and args
            if not is_drawn or args[0].is_contiguous():
                return function(*args, **kwargs)
            if kwargs.get("p") != 0:
                tell(draws="layout")
            drawn = function(args[0].contiguous(), *args[1:], **kwargs)
            place = (
                args[0] if kwargs.get("inplace") else torch.empty_like(args[0], dtype=drawn.dtype)
            )
            return place.copy_(drawn)

    return Mode()


def _seed_numpy(rank: int, module: Any) -> None:
    module.seed(rank)
    plain = module.default_rng

    def default_rng(seed: Any = None) -> Any:
        return plain(random.getrandbits(64) if seed is None else seed)

    module.default_rng = default_rng


@contextlib.contextmanager
def _seeded(number: int) -> Iterator[None]:
    torch, numpy = sys.modules["torch"], sys.modules.get("numpy.random")
    states = random.getstate(), torch.get_rng_state(), numpy and numpy.get_state()
    seed(number)
    try:
        yield
    finally:
        random.setstate(states[0])
        torch.set_rng_state(states[1])
        if numpy:
            numpy.set_state(states[2])
