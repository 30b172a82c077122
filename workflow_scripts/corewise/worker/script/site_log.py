"""In a survey: notes the lines that make and use a script's models, optimizers and loaders."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import itertools
import multiprocessing
import sys
from collections.abc import Iterator
from typing import Any

from corewise.changes import SETTINGS
from corewise.changes.base import has_images, is_images
from corewise.changes.optimizer import usable_options
from corewise.records.changes import LOADER_WORKERS
from corewise.worker import events, observers
from corewise.worker.by_identity import ByIdentity
from corewise.worker.events import after_call
from corewise.worker.imports import after_import
from corewise.worker.own_code import PACKAGE, is_own
from corewise.worker.script import datasets, items, shared_state
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.tracker import is_loader_worker
from corewise.worker.values import leaves

# A call that makes a model passes through helpers, but not through more than these.
MOST_MAKERS = 4
# A dataset often opens its files at its first item. What changes after that is state.
LOOK_AT_BATCHES = (2, 8)
# Two scripts that are compared must give their models the same sizes in these first calls.
MOST_SIZES = 32
# What a library's frames are when they only pass the user's own call on.
PASS_ON = ("torch/autograd/anomaly_mode.py", "torch/nn/modules/module.py", "contextlib.py")

WORKER_FLAGS = ("workers", "num_workers", "n_workers", "dataloader_num_workers")
# A loader without workers refuses these.
WORKER_OPTIONS = ("multiprocessing_context", "prefetch_factor", "persistent_workers", "timeout")
Site = dict[str, Any]


def sites(about: Any = None) -> Iterator[Site]:
    """The user's lines that led here, the innermost first, but for the methods of `about`."""
    frame: Any = sys._getframe(1)
    is_direct = True
    while frame:
        code = frame.f_code
        is_its_method = about is not None and code.co_argcount > 0
        is_its_method = is_its_method and frame.f_locals.get(code.co_varnames[0]) is about
        if is_its_method or code.co_filename.startswith(PACKAGE):
            pass
        elif is_own(code.co_filename):
            yield {"file": code.co_filename, "line": frame.f_lineno, "is_direct": is_direct}
        elif not code.co_filename.endswith(PASS_ON):
            is_direct = False
        frame = frame.f_back


class SiteLog:
    """It tells the fields of `records.sites.Sites` whenever it has learnt something."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.made, self.cast, self.states = ByIdentity(), ByIdentity(), ByIdentity()
        self.models: dict[str, dict[str, Any]] = {}
        self.optimizers: dict[str, dict[str, Any]] = {}
        self.loaders: dict[str, dict[str, Any]] = {}
        self.calls: dict[str, list[Site]] = {}
        self.collected_once: list[list[Site]] = []
        self.collections: list[list[Site]] = []
        self.early_batch = ByIdentity()
        self.sizes_told = 0
        self.facts: dict[str, Any] = {}
        self.has_told = False
        after_call(reporter, "facts", self._on_facts)
        after_call(gc, "collect", self._on_collect)
        after_import("torch", self._on_torch)
        after_import(
            "argparse",
            lambda one: after_call(one.ArgumentParser, "parse_known_args", self._on_parsed),
        )

    def _on_facts(self, *_: Any, **__: Any) -> None:
        """A script without torch has a main file to patch too."""
        if not self.has_told and "__file__" in vars(sys.modules["__main__"]):
            self._tell()

    def _tell(self) -> None:
        if is_loader_worker():
            return
        self.has_told = True
        if torch := sys.modules.get("torch"):
            self.facts["threads"] = torch.get_num_threads()
        found = {
            "main": vars(sys.modules["__main__"]).get("__file__", ""),
            "starts_by_fork": _starts_by_fork(),
            "models": list(self.models.values()),
            "optimizers": list(self.optimizers.values()),
            "loaders": [one for one in self.loaders.values() if one["batches"]],
            "idle_loaders": [one for one in self.loaders.values() if not one["batches"]],
            "calls": self.calls,
            "collections": self.collections,
        }
        self.reporter.tell(sites={**found, **self.facts})

    def _on_torch(self, torch: Any) -> None:
        self.torch = torch
        events.NEW_MODULE.note(self._on_made)
        events.CAST.note(self._on_cast)
        events.MODEL_CALL.around(self._call)
        events.NEW_OPTIMIZER.note(self._on_made)
        events.before_updates(self._on_step)
        events.BACKWARD.note(self._on_backward)
        events.NEW_LOADER.before(self._on_loader)
        events.EPOCH.before(self._on_epoch)
        events.BATCH.note(self._on_batch)
        for name in ("set_num_threads", "set_anomaly_enabled"):
            after_call(torch, name, functools.partial(self._on_switch, name))
        for setting in SETTINGS.values():
            setting.on_survey(torch, self._note_here)

    def _on_parsed(self, parsed: Any, parser: Any, *_: Any, **__: Any) -> None:
        """Its own switches for our changes, where they are off; and its option for workers."""
        flags = self.facts.setdefault("flags", {})
        for action in (one for one in parser._actions if one.option_strings):
            word = max(action.option_strings, key=lambda one: ("no-" not in one, len(one)))
            is_off = action.nargs in (0, "?") and not getattr(parsed[0], action.dest, True)
            flags.update(
                {one.name: word for one in SETTINGS.values() if is_off and action.dest in one.flags}
            )
            if action.dest in WORKER_FLAGS:
                flags[LOADER_WORKERS] = word

    def _note_here(self, name: str) -> None:
        if not _is_an_experiment() and (site := next(sites(), None)):
            self._note_call(name, site)

    def _on_made(self, _: Any, made: Any, *__: Any, **___: Any) -> None:
        self.made.set(made, list(itertools.islice(sites(made), MOST_MAKERS)))

    def _on_cast(self, module: Any, *_: Any, **__: Any) -> None:
        if self._dtype(module) != "float32" and not self.cast.get(module):
            self.cast.set(module, next(sites(), None))

    def _dtype(self, model: Any) -> str:
        names = (str(one.dtype) for one in model.parameters() if one.is_floating_point())
        return next((name for name in names if name != "torch.float32"), "float32").split(".")[-1]

    def _call(self, call: events.Listener, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        """It stands around the call, so that it has told of it before the step is counted."""
        output = call(model, *args, **kwargs)
        with contextlib.suppress(Exception):  # a note is never worth the user's run
            self._called(model, {**dict(enumerate(args)), **kwargs}, output)
        return output

    def _called(self, model: Any, inputs: dict[Any, Any], output: Any) -> None:
        self._tell_sizes(inputs)
        made, caller = self.made.get(model) or [], next(sites(), None)
        key = f"{type(model).__name__} {made}"
        if key not in self.models:
            self.models[key] = {
                "name": type(model).__name__,
                "made": made,
                "cast": self.cast.get(model),
                "calls": [],
                "names": [],
                "dtype": self._dtype(model),
                "has_images": has_images(model),
                "images": next((at for at, one in inputs.items() if is_images(one)), None),
                "returns": _images_in(output),
                "float_outputs": _float_outputs(output),
                "is_compiled": hasattr(model, "_orig_mod")
                or bool(vars(model).get("_compiled_call_impl")),
            }
        known = self.models[key]
        # Our own experiments call it from a line that only ends a step.
        if caller and caller not in known["calls"] and not _is_an_experiment():
            known["calls"].append(caller)
            known["names"] = sorted({*known["names"], *_names_for(model)})
            has_graph = any(getattr(one, "requires_grad", False) for one in leaves(output))
            known["keeps_graph"] = known.get("keeps_graph", False) or has_graph
            self._tell()

    def _on_step(self, optimizer: Any) -> None:
        name, made = type(optimizer).__name__, next(iter(self.made.get(optimizer) or ()), None)
        if (key := f"{name} {made}") not in self.optimizers:
            options = usable_options(optimizer)
            self.optimizers[key] = {"name": name, "made": made, "options": options}
            self._tell()

    def _on_backward(self, *_: Any, **__: Any) -> None:
        if "has_backward" not in self.facts and not _is_an_experiment():
            self.facts["has_backward"] = True
            self._tell()

    def _on_loader(self, /, *args: Any, **kwargs: Any) -> None:
        signature = inspect.signature(self.torch.utils.data.DataLoader.__init__)
        try:
            arguments = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # torch's own error is the clearer one
            return
        loader, dataset = arguments["self"], arguments["dataset"]
        made = next(sites(loader), None)
        is_iterable = isinstance(dataset, self.torch.utils.data.IterableDataset)
        init_function = arguments.get("worker_init_fn")
        known = self.loaders.setdefault(str(made), {"made": made, "batches": 0})
        known["name"], known["workers"] = type(loader).__name__, arguments.get("num_workers", 0)
        known["worker_options"] = [n for n in WORKER_OPTIONS if arguments.get(n)]
        known["is_iterable"] = is_iterable
        known["may_shard"] = is_iterable and datasets.may_shard(dataset, init_function)
        known["dataset"] = type(dataset).__name__
        sampler = type(arguments.get("sampler")).__name__
        known["is_shuffled"] = bool(arguments.get("shuffle")) or "Random" in sampler
        if "attributes" not in known:  # a file that it opens at its first item is each worker's own
            known["holds"] = shared_state.held_by(dataset, arguments.get("collate_fn"))
            known["attributes"] = shared_state.attributes_read(dataset)
            known["reads"] = list(datasets.globals_of(dataset))
            known.update({} if known["holds"] else items.keeping(self.torch, arguments))
        self.made.set(loader, known)

    def _on_epoch(self, loader: Any) -> None:
        known = self.made.get(loader)
        if known is None:
            return
        self.made.set(loader._index_sampler, known)
        before, state = self.states.get(loader), datasets.state_of(loader.dataset)
        self.states.set(loader, state)
        news = {"is_restarted": before is not None}
        news["changes_between_epochs"] = before not in (None, state)
        if any(is_so and not known.get(name) for name, is_so in news.items()):
            known.update({name: True for name, is_so in news.items() if is_so})
            self._tell()

    def _on_batch(self, batch: Any, iterator: Any) -> None:
        known = self.made.get(iterator._index_sampler)
        count = known["batches"] = known["batches"] + 1
        if count == 1:
            known["fetched"] = list(sites())
        if count in LOOK_AT_BATCHES:
            self._see_if_kept(known, iterator, batch)
        if count in LOOK_AT_BATCHES and not known["is_iterable"]:
            before = self.states.get(iterator._index_sampler)
            state = datasets.state_of(iterator._dataset)
            self.states.set(iterator._index_sampler, state)
            known["changes_as_read"] = before not in (None, state)
        if count & (count - 1) == 0:  # at each power of two, which tells the busiest well enough
            self._tell()

    def _see_if_kept(self, known: dict[str, Any], iterator: Any, batch: Any) -> None:
        """Whether the memory of an early batch is still in use some batches later."""
        if earlier := self.early_batch.get(iterator._index_sampler):
            known["keeps_batches"] = not all(storage.expired() for storage in earlier)
        elif iterator._auto_collation:  # or else a batch may be the dataset's own tensor
            tensors = [one for one in leaves(batch) if self.torch.is_tensor(one)]
            dense = [one for one in tensors if one.layout == self.torch.strided]
            refer = self.torch.multiprocessing.reductions.StorageWeakRef
            storages = [refer(one.untyped_storage()) for one in dense]
            self.early_batch.set(iterator._index_sampler, storages)

    def _tell_sizes(self, inputs: dict[Any, Any]) -> None:
        if self.sizes_told < MOST_SIZES and not (_is_an_experiment() or is_loader_worker()):
            self.sizes_told += 1
            tensors = (one for one in leaves(inputs) if self.torch.is_tensor(one))
            first = next((one for one in tensors if one.dim() and not one.is_nested), None)
            self.reporter.tell(input_shape=[] if first is None else list(first.shape))

    def _on_switch(self, name: str, _: Any, value: Any, *__: Any, **___: Any) -> None:
        site = next(sites(), None)
        is_the_users = name != "set_num_threads" or (site and site["is_direct"])
        if value and site and is_the_users and not _is_an_experiment():
            self._note_call(name, site)

    def _on_collect(self, *_: Any, **__: Any) -> None:
        """One that is made only once costs nothing."""
        way = list(sites())
        if way not in self.collected_once:
            self.collected_once.append(way)
        elif way and way not in self.collections:
            self.collections.append(way)
            self._tell()

    def _note_call(self, name: str, site: Site) -> None:
        if site not in self.calls.setdefault(name, []):
            self.calls[name].append(site)
            self._tell()


def _names_for(model: Any) -> Iterator[str]:
    """The variables, and their attributes, that hold it where the user's code has called it."""
    frame: Any = sys._getframe()
    while not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    for name, value in {**frame.f_globals, **frame.f_locals}.items():
        if value is model:
            yield name
        elif name in (*frame.f_code.co_names, *frame.f_code.co_varnames):
            own = getattr(value, "__dict__", {})
            parts = {**own, **own.get("_modules", {})}
            yield from (f"{name}.{part}" for part, one in parts.items() if one is model)


def _images_in(output: Any) -> str:
    if is_images(output):
        return "images"
    return "nested images" if any(map(is_images, leaves(output))) else ""


def _float_outputs(output: Any) -> int:
    parts = output if type(output) is tuple else (output,)
    dtypes = (getattr(one, "dtype", None) for one in parts)
    return len(parts) * all(getattr(one, "is_floating_point", False) for one in dtypes)


def _starts_by_fork() -> bool:
    chosen = multiprocessing.get_start_method(allow_none=True)
    return (chosen or multiprocessing.get_all_start_methods()[0]) == "fork"


def _is_an_experiment() -> bool:
    return bool(observers.installed() and observers.installed().is_examining)
