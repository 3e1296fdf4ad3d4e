"""`plan --html`, read back through an HTML parser."""

from html.parser import HTMLParser

import pytest

from extender.sandbox.builders import RACK, gang, node, nodes, pod
from tests.extender.cli.test_answers import owned
from tests.extender.views.helpers import gangsat, manifest, stored


class Page(HTMLParser):
    """`bars` has each node's pods, as (role, name), before and after."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts, self.racks, self.bars = set(), set(), [], [], {}
        self._open, self._node = None, None
        self.feed(text)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()
        self._open = (tag, dict(attrs).get("class", ""), "title" in dict(attrs))
        if self._open[1] == "bar":
            self.bars[self._node].append([])

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        self.texts.append(data)
        tag, css, titled = self._open or ("", "", False)
        if tag == "h3":
            self.racks.append(data)
        elif css.split()[:1] == ["node"]:
            self._node = data
            self.bars[data] = []
        elif css.startswith("pod ") and titled:
            self.bars[self._node][-1].append((css.split()[1], data))


@pytest.fixture
def draw(tmp_path):
    def draw(*objects, exits=0, flags=()):
        path = tmp_path / "plan.html"
        gangsat("plan", "-f", "-", "--html", path, *flags, stdin=manifest(*objects), exits=exits)
        return Page(path.read_text(encoding="utf-8"))

    return draw


def test_each_node_is_drawn_before_and_after(draw):
    going = pod("going", 1, node="a")
    going["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    running = [pod("stays", 1, node="a", priority="urgent"), pod("batch", 2, node="a"), going]

    page = draw(
        node("a", 4, rack="r1"),
        node("b", 0, rack="r2"),
        running,
        gang("job", 1, 3, priority="high"),
    )

    assert page.racks == ["r1", "r2"]
    assert page.bars == {
        "a": [
            [("running", "stays"), ("leaving", "going"), ("victim", "batch")],
            [("running", "stays"), ("placed", "job-0")],
        ],
        "b": [[], []],
    }
    assert "frees 2 GPUs on a" in page.text


def test_a_large_cluster_shows_only_the_racks_that_the_plan_touches(draw):
    page = draw(nodes(200, per_rack=4), gang("job", 2, 8, nodeSelector={RACK: "rack-17"}))

    assert page.racks == ["rack-17"]
    assert list(page.bars) == ["node-68", "node-69", "node-70", "node-71"]
    assert "4 of 200 nodes, in 1 of 50 racks" in page.text


def test_a_large_cluster_without_racks_shows_only_the_touched_nodes(draw):
    page = draw(nodes(200), gang("job", 3, 8))

    assert sorted(after for _, after in page.bars.values()) == [
        [("placed", f"job-{i}")] for i in range(3)
    ]


def test_racks_follow_the_trees_own_topology_key(draw):
    machines = [node(f"n{i}", rack="r", labels={"x.io/block": f"block-{i}"}) for i in range(2)]

    assert draw(machines, gang("job", 1, topology="x.io/block")).racks == ["block-0", "block-1"]


def test_a_job_without_gpus_is_drawn_by_what_it_takes_most_of(draw):
    page = draw(node("a"), gang("job", 2, 0, cpu=1, memory="128Gi"))

    assert "Each bar is a node's memory" in page.text
    assert "256Gi/512Gi" in page.texts


def test_a_tree_that_does_not_fit_shows_what_would_help(draw):
    page = draw(nodes(2, gpus=2), gang("job", 5), exits=1)

    assert "Unschedulable" in page.texts
    assert any("minCount" in text for text in page.texts)


def test_labels_stay_text_and_the_page_loads_nothing(draw):
    name = '"><img src=x onerror=f()><script>é&amp;'

    page = draw(stored(node("a", rack=name)), gang("job", 9, topology=RACK), exits=1)

    assert page.racks == [name]
    assert f"The best rack, {name}, is short" in page.text
    assert not page.tags & {"img", "script", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert "url(" not in page.text


def test_a_drain_draws_the_pods_that_it_displaces_and_loses(draw):
    web = owned(pod("web", 4, node="a"), "ReplicaSet", "web")
    cluster = node("a"), node("b"), web, pod("bare", 2, node="a")

    page = draw(*cluster, flags=["--no-live", "--drain", "a"])

    assert page.bars == {
        "a": [[("displaced", "web"), ("lost", "bare")], []],
        "b": [[], [("placed", "web")]],
    }
    assert "1 would start elsewhere, 0 would wait and 1 would be lost" in page.text


def test_before_still_has_the_pod_that_a_what_if_leaves_out(draw):
    cluster = node("a"), pod("old", 8, node="a"), gang("job", 1, 8)

    page = draw(*cluster, flags=["--no-live", "--without", "pod/old"])

    assert page.bars == {"a": [[("lost", "old")], [("placed", "job-0")]]}
    assert "1 deleted pod" in page.text
