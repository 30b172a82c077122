"""corewise: why is the CPU idle, and what makes the job faster?

Keep this file free of imports: the worker loads it inside the user's own interpreter.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike

    from corewise.workflow.notebook import Results

__version__ = "0.1.0"


def read(folder: "str | PathLike[str]" = "results") -> "Results":
    """A results folder's `summary`, `timings`, `profile` and `advice`. It shows as the answer."""
    from corewise.workflow.notebook import Results

    return Results.read(folder)
