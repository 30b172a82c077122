"""Run by path: prints an interpreter's version and installed distributions, importing none."""

import json
import os
import sys


def distributions() -> "dict[str, str]":
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path[1:]):
        for entry in sorted(os.listdir(folder)):
            stem, suffix = os.path.splitext(entry)
            if suffix in (".dist-info", ".egg-info"):
                name, _, version = stem.partition("-")
                found.setdefault(name.lower(), version)
    found.pop("corewise", None)
    return found


if __name__ == "__main__":
    print(json.dumps([list(sys.version_info[:2]), sys.version, distributions()]))
