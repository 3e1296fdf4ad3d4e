import os

import pytest

from deploy.render import find_tool
from extender.sandbox.errors import NoBinaries


def _tool(program):
    try:
        return find_tool(program)
    except NoBinaries as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def helm():
    return _tool("helm")


@pytest.fixture(scope="session")
def prometheus():
    return _tool("prometheus")
