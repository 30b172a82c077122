import os

import pytest
from hypothesis import settings

from corewise.config.variables import RECORDED
from project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test asserts a speed, so they need not queue for the host's lock."""
    os.environ["COREWISE_LOCK"] = str(tmp_path_factory.mktemp("lock") / "host.lock")
    for name in RECORDED:
        if name != "OPENBLAS_CORETYPE":  # some machines need it to compute correctly
            os.environ.pop(name, None)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def real_writes(project):
    """For a test that learns what a run did from the files that it leaves."""
    project.keys["writes"] = "real"
