"""One real control plane for the whole run, wiped after each test that uses it.

GANGSAT_KUBERNETES_VERSION picks the release. Without binaries these tests skip, except where CI is
set: there they fail.
"""

import itertools
import os

import pytest

from extender.sandbox.binaries import find_binaries
from extender.sandbox.builders import namespace
from extender.sandbox.errors import NoBinaries
from extender.sandbox.plane import ControlPlane
from loadtest.browser import chromium, find_chromium

pytest.register_assert_rewrite("tests.e2e.harness")

from tests.e2e.harness.cluster import Cluster  # noqa: E402
from tests.e2e.harness.rights import confine_extender  # noqa: E402
from tests.e2e.harness.stack import Stack, wipe  # noqa: E402
from tests.extender.ui.helpers import TOKENS  # noqa: E402

_numbers = itertools.count(1)


def pytest_configure(config):
    config.addinivalue_line("markers", "extender(*flags): more flags for `gangsat serve`")
    config.addinivalue_line("markers", "scheduler(**options): options of the KubeScheduler")
    config.addinivalue_line("markers", "controllers(**options): options of the ControllerManager")
    config.addinivalue_line("markers", "e2e: needs the Kubernetes binaries (set automatically)")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Runs tests with the same flags together, since each change of flags costs a restart."""
    for item in items:
        if "find_release" in item.fixturenames:
            item.add_marker("e2e")
    items.sort(key=lambda item: repr(_wanted(item)) if "cluster" in item.fixturenames else "")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    cluster = getattr(item, "funcargs", {}).get("cluster")
    if cluster and report.failed and call.when == "call":
        report.sections.extend(cluster.describe())
    return report


def _wanted(item):
    flags = tuple(flag for mark in item.iter_markers("extender") for flag in mark.args)
    mark = item.get_closest_marker("scheduler")
    return flags, mark.kwargs if mark else {}


@pytest.fixture(scope="session", autouse=True)
def _no_outside_cluster(tmp_path_factory):
    """No test, and no command that one runs, may find the developer's own cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-kubeconfig"))
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield


@pytest.fixture(scope="session")
def find_release():
    """`find_release("1.33")` gives the binaries of that release."""

    def find(version):
        try:
            return find_binaries(version=version)
        except NoBinaries as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"This test needs a real control plane: {error}")

    return find


@pytest.fixture(scope="module")
def browser():
    """Playwright occupies this thread's event loop, so it must not outlast a module."""
    if not (path := find_chromium()):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("This test needs chromium on PATH, or its path in GANGSAT_CHROMIUM")
    with chromium(path) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A test fails if the page's script does, or if its policy has to block something."""
    errors = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        cookie = {"name": TOKENS.cookie, "value": TOKENS.token, "url": "http://127.0.0.1"}
        context.add_cookies([cookie])
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
        yield page
    assert errors == []


@pytest.fixture(scope="session")
def binaries(find_release):
    return find_release(os.environ.get("GANGSAT_KUBERNETES_VERSION") or None)


@pytest.fixture(scope="session")
def control_plane(binaries, tmp_path_factory):
    with ControlPlane(binaries, tmp_path_factory.mktemp("control-plane")) as plane:
        confine_extender(plane)
        yield plane


@pytest.fixture(scope="session")
def stack(control_plane):
    return Stack(control_plane)


@pytest.fixture
def api(request, control_plane, stack, monkeypatch):
    """An admin's client in a new namespace. Processes that the test adds end with it."""
    if "cluster" not in request.fixturenames:
        stack.stop()
    if request.path.parent.name == "api":  # the client's tests send what gangsat never would
        tokens = control_plane.credentials.tokens
        monkeypatch.setitem(tokens, "extender", tokens["scheduler"])
    before = set(control_plane.processes)
    client = control_plane.api.within(f"test-{next(_numbers)}")
    client.create(namespace(client.namespace))
    yield client
    for process in set(control_plane.processes) - before - {stack.extender, stack.scheduler}:
        process.kill()
    for process in (control_plane.etcd, control_plane.server):
        process.resume()
        if not process.running:
            process.start()
    wipe(control_plane.api)


@pytest.fixture
def cluster(request, api, stack):
    """An empty cluster with kube-scheduler, gangsat and a stand-in kubelet."""
    stack.ensure(*_wanted(request.node))
    with Cluster(api, stack) as cluster:
        yield cluster
