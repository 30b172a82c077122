"""The `corewise` command, and `python -m corewise`."""

import sys

from corewise.start import stopping_quietly

# What a shell reports for a program that Ctrl-C ended.
INTERRUPTED = 130


def launch() -> int:
    with stopping_quietly(status=INTERRUPTED):
        from corewise import cli
    try:
        return cli.main()
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(launch())
