"""The stand-in for the native group API writes as the real one would."""

import pytest

from extender.objects.names import NATIVE_API
from extender.sandbox.builders import pod, pod_group
from extender.sandbox.client import STRATEGIC
from extender.sandbox.errors import RequestFailed
from tests.e2e.proxies.native import NativeProxy


def test_objects_written_through_it_read_back_in_each_version(api, control_plane):
    old, new = (f"{NATIVE_API}/{version}" for version in ("v1alpha2", "v1beta1"))
    with NativeProxy(control_plane, "v1alpha2") as proxy:
        through = proxy.api.within(api.namespace)
        through.create(pod_group("g", 2, disruptionMode="PodGroup") | {"apiVersion": old})
        through.create(pod("p", schedulingGroup={"podGroupName": "g"}))
        assert through.get("Pod", "p")["spec"]["schedulingGroup"] == {"podGroupName": "g"}

        proxy.serve("v1beta1")
        for name in ("A", "B"):
            patch = {"status": {"conditions": [{"type": name, "status": "True"}]}}
            group = through.patch(f"{new}/PodGroup", "g", patch, "status", STRATEGIC)
        assert (group["apiVersion"], group["spec"]["disruptionMode"]) == (new, {"all": {}})
        assert [each["type"] for each in group["status"]["conditions"]] == ["A", "B"]
        with pytest.raises(RequestFailed, match="404"):
            through.get(f"{old}/PodGroup", "g")
