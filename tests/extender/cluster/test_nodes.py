"""The label index selects exactly the nodes that a look at each one would."""

from hypothesis import given
from hypothesis import strategies as st

from extender.cluster.nodes import Nodes
from extender.objects import matching
from extender.objects.needs import NodeRules, NodeTerm
from extender.objects.node import Node
from extender.objects.selectors import Requirement, Selector

keys = st.sampled_from(["rack", "pool"])
words = st.sampled_from("abcd")


def selectors(keys):
    operators = st.sampled_from(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    requirement = st.builds(Requirement, keys, operators, st.frozensets(words, max_size=2))
    return st.builds(Selector, st.lists(requirement, max_size=2).map(tuple))


terms = st.builds(NodeTerm, selectors(keys), selectors(st.just("metadata.name")))
rules = st.builds(NodeRules, selectors(keys), st.none() | st.lists(terms, max_size=2).map(tuple))
changes = st.lists(st.tuples(words, st.none() | st.dictionaries(keys, words)), max_size=8)


@given(changes, rules)
def test_selected_nodes_follow_every_change(changes, rules):
    nodes = Nodes()
    nodes.take("a")  # as a pod on it would, whether or not it exists
    for name, labels in changes:
        nodes.put(name, None if labels is None else Node(name, labels))
        expected = [bool(node and matching.selects(rules, node)) for node in nodes.records()]
        assert nodes.selected(rules).tolist() == expected


def test_a_pinned_pod_is_matched_without_a_look_at_any_node(monkeypatch):
    nodes, looked_at = Nodes(), []
    for name in "abcd":
        nodes.put(name, Node(name, {"host": name}))
    monkeypatch.setattr(Requirement, "matches", lambda _, labels: looked_at.append(labels) or True)

    mask = nodes.selected(NodeRules(Selector((Requirement("host", "In", frozenset("c")),))))

    assert mask.tolist() == [False, False, True, False]
    assert looked_at == []
