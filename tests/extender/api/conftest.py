import pytest

from tests.e2e.proxies.faults import FaultProxy


@pytest.fixture
def proxy(api, control_plane):
    with FaultProxy(control_plane) as proxy:
        yield proxy
