"""What must hold before anything slow is imported: the system is Linux, and a stop is quiet.

Run by path, it becomes Snakemake with the arguments that it was given.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

STOPPED = "Stopped. Finished rounds are kept; run again to go on."
SYSTEMS = {"darwin": "macOS", "win32": "Windows"}


def require_linux() -> None:
    if sys.platform != "linux":
        system = SYSTEMS.get(sys.platform, sys.platform)
        print(
            f"corewise measures through the Linux kernel and cannot run on {system}; "
            "use a Linux machine, a Linux container or WSL 2.",
            file=sys.stderr,
        )
        sys.exit(2)


@contextlib.contextmanager
def stopping_quietly(for_good: bool = False, status: int = 1) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the process with one line. Its keepers clean up after it.

    With `for_good`, that still holds after the block, until someone sets other handlers.
    """

    def stop(*_: object) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"\n{STOPPED}\n".encode())
        os._exit(status)

    before = {}
    with contextlib.suppress(ValueError):  # not in the main thread
        for number in (signal.SIGINT, signal.SIGTERM):
            before[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items() if not for_good else ():
            signal.signal(number, handler)


def snakemake_main(arguments: list[str]) -> None:
    with stopping_quietly(for_good=True):
        import snakemake.cli

    sys.argv[:] = ["snakemake", *arguments]
    snakemake.cli.main()


if __name__ == "__main__":
    snakemake_main(sys.argv[1:])
