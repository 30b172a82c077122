"""Chooses the tuner's next cells from the scores so far: single changes, then combinations."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from corewise.plan.cells import Cell, Profile, layout
from corewise.plan.modes import MODES, usual_modes

# One round is good to about 10%, so only a change this far behind is a clear loser.
CLEAR_LOSS = 0.85
CLEAR_GAIN = 1.05
# These pay more together than alone, so they stay in unless they clearly lose.
SYNERGISTS = ("allocator", "channels_last")
RACE_ROUNDS = 3
RACERS = 3
CLOSE = 0.93
# One launch with a lucky heap can make a baseline this much harder to beat.
UNLUCKY = 0.6
MOST_WAITING_WORKERS = 64
# Which changes a cause puts first, when the budget cannot pay for all.
FIRST_FOR = {
    "allocator": ("allocator", "channels_last"),
    "data_loading": ("dataloader",),
    "gil": ("multiprocessing",),
    "oversubscribed": ("intra_op", "serial"),
    "small_ops": ("multiprocessing", "ddp", "serial"),
    "spin_wait": ("multiprocessing", "wait_policy"),
    "thread_cap": ("intra_op",),
    "waiting": ("threading", "asyncio"),
}


@dataclass(frozen=True)
class Space:
    """What there is to choose from."""

    python: str
    profile: Profile
    today: Cell
    cores: int
    allocators: tuple[str, ...] = ()
    fast_bfloat16: bool = False
    for_latency: bool = False
    causes: tuple[str, ...] = ()
    most_copies: int = 1 << 30
    """How many copies of the workload fit in the memory that it may use."""

    @property
    def has_pools(self) -> bool:
        return bool(self.profile.preload) or self.profile.shape == "command"

    @property
    def base(self) -> Cell:
        """Today's way of running, with its threads set properly: settings are tried on this."""
        if MODES[self.today.mode].counts in ("workers", "loader_workers"):
            return Cell.of(self.python, self.today.mode, self.today.threads, **self.today.options)
        mode = "intra_op" if self.has_pools and self.cores > 1 else "serial"
        return Cell.of(self.python, mode, self.cores, **self.today.options)


@dataclass(frozen=True)
class Scores:
    """Higher is better. A cell that was tried and did not run has no score."""

    tried: frozenset[Cell] = frozenset()
    of: Mapping[Cell, float] = field(default_factory=dict)
    barred: frozenset[Cell] = frozenset()
    """Over a limit, or with changes to the results that are not allowed."""

    def ranked(self, cells: Iterable[Cell] | None = None) -> list[Cell]:
        usable = [c for c in (self.of if cells is None else cells) if c in self.of]
        return sorted(
            (cell for cell in usable if cell not in self.barred and cell.mode != "default"),
            key=lambda cell: (-self.of[cell], cell),
        )


def _halvings(cores: int) -> list[int]:
    """64, 32 ... 2; or 24, 12, 6, 3, 2: the count grows with the logarithm."""
    counts = []
    while cores > 1:
        counts.append(cores)
        cores = (cores + 1) // 2
    return counts


def layouts(space: Space) -> list[Cell]:
    """Ways to spend the cores, the boldest first."""
    modes, counts = usual_modes(str(space.profile.shape)), _halvings(space.cores)
    waits = {"waiting", "data_loading"} & set(space.causes)
    found: list[tuple[str, int, int]] = []
    for count in counts:
        each = space.cores // count if space.has_pools else 1
        found += [("multiprocessing", count, each), ("ddp", count, each)]
        if space.has_pools:
            found.append(("intra_op", count, 1))
    if space.has_pools:
        found.append(("serial", 1, 1))
    for count in counts[:3]:
        found.append(("threading", count, space.cores // count if space.has_pools else 1))
    found += [("hogwild", count, 1) for count in counts[:1]]
    for count in counts[::2] if "data_loading" in space.causes else []:
        found.append(("dataloader", count, max(1, space.cores - count)))
    if space.today.mode == "dataloader":
        found.insert(
            0, ("dataloader", space.today.threads, max(1, space.cores - space.today.threads))
        )
    for factor in (2, 8) if waits else ():
        count = min(MOST_WAITING_WORKERS, factor * space.cores)
        if "waiting" in waits:
            found += [("threading", count, 1), ("asyncio", count, 1)]
        elif factor == 2:
            found.append(("dataloader", count, 1))
    cells = [
        Cell.of(space.python, mode, count, **{**space.today.options, "threads_per_worker": each})
        for mode, count, each in found
        if mode in modes or mode == "serial"
    ]
    if space.for_latency:  # more workers never make one step quicker
        cells = [cell for cell in cells if MODES[cell.mode].engine in ("single", "ddp")]
    return [cell for cell in cells if _fits(space, cell)]


def _fits(space: Space, cell: Cell) -> bool:
    mode = MODES[cell.mode]
    return (
        not (mode.has_processes and mode.counts == "workers") or cell.threads <= space.most_copies
    )


def changes(space: Space) -> list[tuple[str, Any]]:
    profile, uses_torch = space.profile, "torch" in space.profile.preload
    found: list[tuple[str, Any]] = [("channels_last", True)] if profile.has_images else []
    if space.has_pools or "allocator" in space.causes:
        found += [("allocator", name) for name in ("retain", *space.allocators)]
    if uses_torch or profile.shape == "command":
        found.append(("wait_policy", "passive"))
    if profile.has_model and profile.shape != "training":
        found.append(("precision", "int8"))
    if profile.has_model and space.fast_bfloat16:
        found.append(("precision", "bfloat16"))
    if uses_torch:
        found.append(("flush_denormal", True))
    return found


def singles(space: Space, scores: Scores) -> list[Cell]:
    """Each layout, and each setting by itself, with what the diagnosis points to first."""
    ways = [(cell.mode, cell) for cell in layouts(space)]
    tweaks = [(name, space.base.plus(**{name: value})) for name, value in changes(space)]
    favoured = {name for cause in space.causes for name in FIRST_FOR.get(cause, ())}
    # Take turns between the lists, so that a small budget still samples both.
    places = {
        cell: 2 * at + odd
        for odd, each in enumerate((ways, tweaks))
        for at, (_, cell) in enumerate(each)
    }
    ordered = sorted(
        ways + tweaks, key=lambda pair: places[pair[1]] / (3 if pair[0] in favoured else 1)
    )
    return [cell for _, cell in ordered]


def combine(space: Space, scores: Scores) -> list[Cell]:
    """All the promising settings at once, on the best two layouts."""
    reference = scores.of.get(space.base) or scores.of.get(Cell.of(space.python, "default"), 1.0)
    values: dict[str, list[Any]] = {}
    on_base = {space.base.plus(**{name: value}): (name, value) for name, value in changes(space)}
    for cell in scores.ranked(on_base):
        name, value = on_base[cell]
        if scores.of[cell] >= reference * (CLEAR_LOSS if name in SYNERGISTS else CLEAR_GAIN):
            values.setdefault(name, []).append(value)
    best = {name: ranked[0] for name, ranked in values.items()}
    runners_up = [best | {name: ranked[1]} for name, ranked in values.items() if len(ranked) > 1]
    ways = scores.ranked([space.base, *layouts(space)])
    ways = list(dict.fromkeys([*ways, space.base]))[:2]
    return [_plus(space, way, settings) for settings in (best, *runners_up) for way in ways]


def _plus(space: Space, way: Cell, settings: dict[str, Any]) -> Cell:
    if layout(way, space.today).native_threads == 1:  # no helper threads to wait
        settings = {name: value for name, value in settings.items() if name != "wait_policy"}
    return way.plus(**settings)


def refine(space: Space, scores: Scores) -> list[Cell]:
    """The leader's neighbours: without each of its settings, with other counts, or pinned."""
    ranked = scores.ranked()
    if not ranked:
        return []
    leader = ranked[0]
    options, mode = leader.options, MODES[leader.mode]
    each = options.get("threads_per_worker", 1)
    found = []
    if mode.counts is not None:
        waits = {"waiting", "data_loading"} & set(space.causes) and mode.counts != "native_threads"
        most = 4 * MOST_WAITING_WORKERS if waits else space.cores
        splits = [(leader.threads * 2, each // 2 or 1), (leader.threads // 2, each)]
        if mode.counts == "workers" and space.has_pools:
            splits += [(leader.threads // 2, each * 2), (leader.threads, each // 2)]
        found += [
            Cell.of(leader.python, leader.mode, count, **{**options, "threads_per_worker": threads})
            for count, threads in splits
            if count > 1 and threads > 0 and count * threads <= most
        ]
    for name in options.keys() - space.today.options.keys() - {"threads_per_worker"}:
        rest = {key: value for key, value in options.items() if key != name}
        found.append(Cell.of(leader.python, leader.mode, leader.threads, **rest))
    found.sort(key=lambda cell: (cell.threads == leader.threads, cell))
    if _can_pin(space, leader):
        found.append(leader.plus(pin=True))
    return [cell for cell in found if _fits(space, cell)]


def _can_pin(space: Space, cell: Cell) -> bool:
    mode, threads = MODES[cell.mode], cell.threads * cell.options.get("threads_per_worker", 1)
    return mode.counts == "workers" and mode.engine != "asyncio" and bool(threads <= space.cores)


def compiled(space: Space, scores: Scores) -> list[Cell]:
    """Once, and last: it costs as much as ten other trials."""
    leaders = scores.ranked()[:1] if space.profile.has_model else []
    return [cell.plus(compile=True) for cell in leaders if cell.options.get("precision") != "int8"]


def race(space: Space, scores: Scores) -> list[Cell]:
    """More rounds for those at the front, since the best of many single rounds is partly luck.

    The simplest cell that is close behind runs too: it wins if the race ends in a tie.
    """
    ranked = scores.ranked()

    def within(share: float) -> list[Cell]:
        return [cell for cell in ranked if scores.of[cell] >= share * scores.of[ranked[0]]]

    close = sorted(within(CLOSE), key=lambda cell: (MODES[cell.mode].effort, len(cell.options)))
    front = list(dict.fromkeys([*within(UNLUCKY)[:RACERS], *close[:1]]))
    return front if len(front) > 1 else []


def challengers(space: Space, leader: Cell) -> list[Cell]:
    """The leader with each other allocator, and with its pinning switched.

    These differ by a few percent, which rounds against one thread cannot resolve. Two sides with
    the same layout feel the machine's noise alike, so these meet the leader itself.
    """
    if leader.mode == "default" or "compile" in leader.options:
        return []
    found = []
    if ("allocator", "retain") in changes(space):
        found += [leader.plus(allocator=name) for name in (*space.allocators, "default", "retain")]
    if _can_pin(space, leader):
        found.insert(1, leader.plus(pin=not leader.options.get("pin")))
    return [cell for cell in found if cell != leader]


@dataclass(frozen=True)
class Step:
    name: str
    propose: Callable[[Space, Scores], list[Cell]]
    share: float
    """How much of the budget that is left it may spend."""
    rounds: int = 1


STEPS = (
    Step("singles", singles, 0.6),
    Step("combine", combine, 0.65),
    Step("refine", refine, 0.45),
    Step("compile", compiled, 0.85),
    Step("race", race, 1.0, RACE_ROUNDS),
)


def choose(
    step: Step, space: Space, scores: Scores, left_s: float, cost_s: Callable[[Cell, int], float]
) -> list[Cell]:
    """The step's proposals, in order, as far as the budget goes.

    `cost_s(cell, rounds)` is what it takes to bring a cell to that many rounds.
    """
    chosen: list[Cell] = []
    spent_s = 0.0
    for cell in dict.fromkeys(step.propose(space, scores)):
        if step.rounds == 1 and cell in scores.tried:
            continue
        spent_s += cost_s(cell, step.rounds)
        is_first_trial = step is STEPS[0] and not chosen
        if spent_s > step.share * left_s and not is_first_trial:
            break
        chosen.append(cell)
    return chosen
