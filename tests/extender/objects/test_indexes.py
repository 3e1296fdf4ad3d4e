"""An index may offer too much, but never leaves out a match."""

from hypothesis import given
from hypothesis import strategies as st

from extender.objects.indexes import LabelIndex, SelectorIndex
from extender.objects.selectors import Requirement, Selector

keys, values = st.sampled_from("abc"), st.sampled_from("xyz")
operators = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"])
requirements = st.builds(Requirement, keys, operators, st.frozensets(values))
selectors = st.none() | st.builds(Selector, st.lists(requirements, max_size=3).map(tuple))
labels = st.dictionaries(keys, values)


@given(st.lists(st.tuples(st.integers(0, 4), selectors)), labels)
def test_selectors_are_found_once_by_the_labels_that_they_match(added, wanted):
    index = SelectorIndex()
    for name, selector in added:
        index.add(name, selector)
    current = {name: selector for name, selector in dict(added).items() if selector}

    found = [name for name in index.candidates(wanted) if current[name].matches(wanted)]

    assert sorted(found) == sorted(name for name in current if current[name].matches(wanted))


@given(st.lists(labels), selectors)
def test_labels_are_found_in_order_by_the_selectors_that_match_them(listed, selector):
    found = [n for n in LabelIndex(listed).candidates(selector) if selector.matches(listed[n])]

    assert found == [n for n, each in enumerate(listed) if selector and selector.matches(each)]


def test_a_label_that_all_selectors_share_does_not_make_all_candidates():
    def of(app):
        wanted = (("env", "prod"), ("app", app))
        return Selector(tuple(Requirement(k, "In", frozenset({v})) for k, v in wanted))

    apps, index = [str(number) for number in range(100)], SelectorIndex()
    for app in apps:
        index.add(app, of(app))

    assert set(index.candidates({"env": "prod", "app": "7"})) <= {"0", "7"}
    assert LabelIndex({"env": "prod", "app": app} for app in apps).candidates(of("7")) == [7]
