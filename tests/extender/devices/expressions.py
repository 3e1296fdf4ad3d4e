"""Selectors and their verdicts on one device. An end-to-end test puts them to kube-scheduler."""

from extender.devices.verdicts import Verdict
from tests.extender.devices.builders import GPU

OWN = f'device.attributes["{GPU}"]'
MEMORY = f'device.capacity["{GPU}"].memory'
DEVICE = {
    "attributes": {
        "model": {"string": "Big-80"},
        "index": {"int": 3},
        "healthy": {"bool": True},
        "driverVersion": {"version": "1.10.0-rc.1"},
        "example.com/numa": {"int": 1},
    },
    "capacity": {"memory": {"value": "80Gi"}},
}

YES, NO, FAILS = Verdict.YES, Verdict.NO, Verdict.FAILS
EXPRESSIONS = {
    f"device.driver == '{GPU}'": YES,
    f'{OWN}.model == "small"': NO,
    f'{OWN}["index"] in [1, 3] && {OWN}.healthy': YES,
    f"{OWN}.index % 2 == 0 || !{OWN}.healthy": NO,
    f"{OWN}.index > 2 ? true : false": YES,
    'device.attributes["example.com"].numa == 1': YES,
    f"has({OWN}.numa)": NO,
    f'"model" in {OWN} && !("model" in device.attributes["unknown.com"])': YES,
    '"example.com" in device.attributes': YES,
    f"size({OWN}) == 4": YES,
    f"{OWN}.absent == 1": FAILS,
    f"!({OWN}.absent == 1)": FAILS,
    f"{OWN}.absent in [1]": FAILS,
    f'{OWN}.absent.startsWith("a")': FAILS,
    f"{OWN}.healthy && {OWN}.absent": FAILS,
    f"{OWN}.absent || {OWN}.healthy": YES,
    f"has({OWN}.absent) && {OWN}.absent": NO,
    f'{OWN}.model.lowerAscii().matches("^big-[0-9]+$")': YES,
    f'{OWN}.model.split("-")[1] == "80" && {OWN}.model.contains("ig")': YES,
    f'["Big", "Huge"].exists(name, {OWN}.model.startsWith(name))': YES,
    f'cel.bind(gpu, {OWN}, gpu.healthy && gpu.model.endsWith("40"))': NO,
    f'{MEMORY}.compareTo(quantity("80G")) > 0': YES,
    f'{MEMORY} == quantity("81920Mi")': YES,
    f'{MEMORY}.isLessThan(quantity("40Gi").add(quantity("40Gi")))': NO,
    f"{MEMORY}.asInteger() == 80 * 1024 * 1024 * 1024": YES,
    f'{OWN}.driverVersion.isGreaterThan(semver("1.9.0"))': YES,
    f'{OWN}.driverVersion.compareTo(semver("1.10.0")) >= 0': NO,
    f"{OWN}.driverVersion.minor() == 10": YES,
}
