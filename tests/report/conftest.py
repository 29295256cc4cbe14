import os
import shutil
import sysconfig

import pytest


@pytest.fixture(scope="session")
def search_path():
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


@pytest.fixture(scope="session")
def program(search_path):
    """Finds a program. CI installs them all, so a missing one is a failure there."""

    def find(*names):
        for name in names:
            if path := shutil.which(name, path=search_path):
                return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")

    return find
