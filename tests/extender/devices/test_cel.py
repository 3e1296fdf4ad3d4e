import subprocess
import sys

import pytest

from extender.devices.inventory import Filter, Inventory
from extender.devices.verdicts import DeviceSelector, Exhausted, Meter, Unsupported, Verdict
from extender.translate.devices import read_slice
from tests.extender.devices.builders import pool
from tests.extender.devices.expressions import DEVICE, EXPRESSIONS, OWN


def numbered(count):
    items = [
        {"attributes": {"uuid": {"string": f"GPU-{i}"}, "odd": {"bool": i % 2 == 1}}}
        for i in range(count)
    ]
    return read_slice(pool("a", items))


def verdict(expression):
    [device] = read_slice(pool("a", [DEVICE])).devices
    return DeviceSelector(expression, Meter()).verdict(device, Meter())


@pytest.mark.parametrize(("expression", "wanted"), EXPRESSIONS.items())
def test_a_selector_gives_the_schedulers_verdict(expression, wanted):
    assert verdict(expression) is wanted


DOUBLING = "".join(f"cel.bind(v{i + 1}, [v{i}, v{i}], " for i in range(30))
TEN = list(range(10))


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        (f'{OWN}.?model.orValue("") == "big"', "syntax"),
        ("device.driver ==", "syntax"),
        ('device.driver.charAt(0) == "g"', "the function 'charAt'"),
        ("device.driver", "an operation"),
        (f"{OWN}.model > 3", "an operation"),
        (f"{OWN} == {{}}", "whole maps"),
        (f"{TEN}.all(a, {TEN}.all(b, {TEN}.all(c, {TEN}.all(d, true))))", "its cost"),
        (f"cel.bind(v0, 1, {DOUBLING} v30 == v30{')' * 31}", "its cost"),
        ("!" * 3000 + "true", "an operation"),
        ("'" + "\\n" * 50, "escapes"),
    ],
    ids=lambda text: text[:40],
)
def test_what_cannot_be_evaluated_is_never_guessed(expression, why):
    with pytest.raises(Unsupported, match=why):
        verdict(expression)


def test_devices_that_differ_only_in_what_is_not_read_share_an_evaluation():
    selector, meter = DeviceSelector(f"{OWN}.odd", Meter()), Meter(100)
    verdicts = [selector.verdict(device, meter) for device in numbered(1000).devices]
    assert verdicts == [Verdict.NO, Verdict.YES] * 500


@pytest.mark.parametrize(
    "expression",
    [
        f'{OWN}["uu" + "id"] == "GPU-3"',
        f'{OWN}.exists(key, key.startsWith("uu") && {OWN}[key] == "GPU-3")',
        f'{OWN}.odd && {OWN}.uuid == "GPU-3"',
    ],
)
def test_a_remembered_verdict_is_not_used_for_a_device_that_differs(expression):
    [found] = Inventory([numbered(6)], []).select([Filter((expression,))]).values()
    assert (found.devices.nonzero()[0].tolist(), found.unseen) == ([3], ())


def test_the_work_for_one_tree_is_bounded():
    costly = f'{TEN}.all(a, {TEN}.all(b, {OWN}.uuid != ""))'
    selector, meter = DeviceSelector(costly, Meter()), Meter(2000)
    with pytest.raises(Exhausted):
        [selector.verdict(device, meter) for device in numbered(10).devices]


def test_selectors_beyond_that_bound_stay_unmodelled_and_harm_no_other_tree(monkeypatch):
    monkeypatch.setattr("extender.devices.inventory.Meter", lambda: Meter(300))
    inventory = Inventory([numbered(50)], [])
    costly, cheap = Filter((f'{OWN}.uuid == "GPU-1"',)), Filter((f"{OWN}.odd",))
    assert all(inventory.select([costly])[costly].unseen for _ in range(5))
    assert inventory.select([cheap])[cheap].devices.sum() == 25


def test_the_library_is_not_imported_until_a_selector_is_met():
    script = "import sys, extender.planning.rules.devices; sys.exit('celpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
