import pytest

from extender.objects.matching import preference, reaches, selects, tolerates
from extender.objects.needs import NodeTerm
from extender.translate.needs import PREFERRED, REQUIRED
from extender.translate.node import read_node
from extender.translate.pod import read_pod
from tests.extender.translate.builders import expression, node, pod

NODE = read_node(node("n1", {"zone": "a", "gpus": "8"}))


def rules(**spec):
    record = read_pod(pod(**spec))
    assert not record.error
    return record.needs.nodes


def term(*expressions):
    return {"matchExpressions": list(expressions)}


@pytest.mark.parametrize(
    ("terms", "wanted"),
    [
        pytest.param([], False, id="no terms match nothing"),
        pytest.param([{}], False, id="an empty term matches nothing"),
        pytest.param([{}, term(expression("zone", "In", "a"))], True, id="any one term will do"),
        pytest.param(
            [term(expression("zone", "Exists"), expression("gpus", "Gt", "8"))],
            False,
            id="a term needs all its requirements",
        ),
        pytest.param(
            [term(expression("rack", "NotIn", "r"))], True, id="NotIn takes a missing label"
        ),
        pytest.param([term(expression("zone", "Lt", "9"))], False, id="Lt needs an integer label"),
        pytest.param(
            [term(expression("zone", "NotIn", "not a value"))], False, id="an unparsable term fails"
        ),
        pytest.param([{"matchFields": [expression("metadata.name", "In", "n1")]}], True, id="name"),
        pytest.param(
            [{"matchFields": [expression("metadata.name", "NotIn", "n1")]}], False, id="other name"
        ),
    ],
)
def test_required_affinity(terms, wanted):
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    assert selects(rules(affinity=affinity), NODE) is wanted
    assert not selects(rules(affinity=affinity, nodeSelector={"zone": "b"}), NODE)


def test_only_absent_terms_reach_every_node():
    assert [reaches(terms, NODE) for terms in (None, (), (NodeTerm(),))] == [True, False, False]


def test_preferences_add_up():
    terms = [term(expression("zone", "In", "a")), term(expression("gpus", "Exists")), {}]
    terms.append(term(expression("zone", "In", "b")))
    preferred = [{"weight": 2**i, "preference": each} for i, each in enumerate(terms)]
    assert preference(rules(affinity={"nodeAffinity": {PREFERRED: preferred}}), NODE) == 3


@pytest.mark.parametrize(
    ("toleration", "wanted"),
    [
        ({"key": "sla", "value": "900"}, True),
        ({"key": "sla"}, False),
        ({"operator": "Exists"}, True),
        ({"key": "other", "operator": "Exists"}, False),
        ({"operator": "Exists", "effect": "NoExecute"}, False),
        ({"key": "sla", "operator": "Gt", "value": "800"}, True),
        ({"key": "sla", "operator": "Gt", "value": "0800"}, False),
        ({"key": "sla", "operator": "Lt", "value": "900"}, False),
        ({"key": "sla", "operator": "Lt", "value": "901"}, True),
    ],
)
def test_tolerations(toleration, wanted):
    taints = [{"key": "sla", "value": "900", "effect": "NoSchedule"}]
    taints.append({"key": "soft", "effect": "PreferNoSchedule"})
    assert tolerates(rules(tolerations=[toleration]), read_node(node(taints=taints))) is wanted


def test_a_cordon_is_a_taint():
    cordoned = read_node(node(unschedulable=True))
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    assert not tolerates(rules(), cordoned)
    assert tolerates(rules(tolerations=[toleration]), cordoned)
