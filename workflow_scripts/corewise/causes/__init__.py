"""One file a cause, found by looking: its name is the file's, and it has a pure `suspect(facts)`.

Its evidence holds the figures, and the words for them.
No rule calls another. One that makes another needless says so in `explains`.
"""

import importlib
import pkgutil
from collections.abc import Callable

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Suspicion

Rule = Callable[[Facts], Suspicion | None]

# Asked in turn, and only when no fault is more than a footnote. The last always answers.
FALLBACKS = ("saturated", "unknown")

RULES: dict[str, Rule] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").suspect
    for module in pkgutil.iter_modules(__path__)
}
