import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.objects.selectors import Requirement
from extender.translate.errors import BadInput
from extender.translate.selectors import is_label_key, parse_selector, selector_of

NODES = {"a": {"pool": "gpu", "x.io/size": "8"}, "b": {"pool": "cpu", "spot": ""}, "c": {}}


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("", "abc"),
        ("pool=gpu", "a"),
        (" pool == gpu ", "a"),
        ("pool!=gpu", "bc"),
        ("pool in (gpu, cpu)", "ab"),
        ("pool notin(gpu)", "bc"),
        ("spot", "b"),
        ("spot=", "b"),
        ("!spot,pool", "a"),
        ("x.io/size>4,x.io/size<9", "a"),
        ("x.io/size>8", ""),
    ],
)
def test_kubectl_syntax(text, selected):
    selector = parse_selector(text)
    assert "".join(name for name, labels in NODES.items() if selector.matches(labels)) == selected


@pytest.mark.parametrize(
    "text", ["a=b,", ",", "=b", "a b", "a in b", "a in (b", "a=b=c", "!a=b", "a>x", "a: b", "a/b/c"]
)
def test_malformed_selectors_are_refused(text):
    with pytest.raises(BadInput, match=r"^selector: "):
        parse_selector(text)


WORDS = st.sampled_from(["a", "in", "notin", "b-1", "X.y_z"])


@given(st.lists(st.tuples(WORDS, st.sampled_from(["In", "NotIn"]), st.sets(WORDS, min_size=1))))
def test_printed_selectors_read_back(clauses):
    text = ",".join(f"{key} {op.lower()} ({','.join(values)})" for key, op, values in clauses)
    wanted = selector_of(Requirement(key, op, frozenset(values)) for key, op, values in clauses)
    assert parse_selector(text) == wanted


@given(st.text("ab1 ,()!=<>/inot", max_size=20) | st.text())
def test_any_text_is_read_or_refused(text):
    try:
        selector = parse_selector(text)
    except BadInput:
        return
    assert all(is_label_key(requirement.key) for requirement in selector.requirements)
    assert bool(selector.requirements) == bool(text.strip())
