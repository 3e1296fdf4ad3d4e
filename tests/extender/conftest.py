import pytest

from tests.extender.scheduling import ending
from tests.extender.scheduling.world import World


def pytest_configure(config):
    config.addinivalue_line("markers", "unfinished(why): its world cannot be brought to rest")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Whatever a test has done to its world, the promises hold once that is left alone."""
    World.made.clear()
    result = yield
    for world in () if item.get_closest_marker("unfinished") else World.made:
        ending.judge(world)
    return result
