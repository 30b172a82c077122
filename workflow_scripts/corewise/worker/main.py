"""The worker's entry point: `python main.py ADDRESS`.

It is started by path in an interpreter that need not have corewise installed. Children started by
multiprocessing run this file's top level again, which makes the package importable for them too.
"""

import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.realpath(__file__))


def register_package() -> None:
    """Make `corewise` importable without putting the folder that holds it on the path."""
    # This folder's modules must not hide the user's own settings.py or workloads/.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    path = os.path.join(os.path.dirname(HERE), "__init__.py")
    spec = importlib.util.spec_from_file_location("corewise", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {path}")
    sys.modules["corewise"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["corewise"])


register_package()

if __name__ == "__main__":
    from corewise.worker.server import serve

    serve(sys.argv.pop())  # a workload that parses arguments sees none
