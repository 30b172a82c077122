"""Why a cell does not run, or a job cannot be watched."""


class RefusalError(Exception):
    """The message says all there is to say."""

    status: str

    def __init__(self, message: str, side: str = "cell") -> None:
        """`side` is the name of the one that refused, where several were waited for."""
        super().__init__(message)
        self.side = side


class SkipError(RefusalError):
    """The cell cannot run here, or does not apply to this workload."""

    status = "skipped"


class OutOfTimeError(SkipError):
    """A trial's share of the budget is over."""


class CellError(RefusalError):
    """The cell should have run, and did not."""

    status = "failed"


class TooSlowError(CellError):
    """It has used up its timeout."""


class EndedError(CellError):
    """A script came to its end before the steps that were asked of it."""


BY_STATUS = {kind.status: kind for kind in (SkipError, CellError)}


class UnwatchableError(Exception):
    """A running job cannot be watched. The message says why, and what to do."""
