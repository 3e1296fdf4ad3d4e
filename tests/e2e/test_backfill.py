"""Reserved room is lent to what ends in time, behind the real scheduler."""

import pytest

from extender.sandbox.builders import gang, nodes, pod

pytestmark = pytest.mark.extender("--reserve-after", "0")


def for_at_most(duration):
    return {"annotations": {"gangsat.io/max-runtime": duration}}


def wait_behind_a_deadline(cluster):
    cluster.create(nodes(2, 8))
    cluster.wait_bound(cluster.create(first := pod("first", 8, activeDeadlineSeconds=3600)))
    cluster.create(big := gang("big", 2, 8))
    cluster.wait_group("big", "Unschedulable", "By their run times, it starts by")
    return first, big


def test_gangs_and_lone_pods_that_end_in_time_run_on_reserved_room(cluster):
    first, big = wait_behind_a_deadline(cluster)
    group, *members = gang("short", 2, 2)
    group["metadata"] |= for_at_most("10m")

    cluster.create(long := pod("long", 1, **for_at_most("2h")), silent := gang("silent", 1))
    cluster.wait_bound(cluster.create(group, members, brief := pod("brief", **for_at_most("5m"))))

    cluster.assert_pending(long, silent)
    cluster.finish(first, brief, *members)
    cluster.wait_bound(big)
    assert cluster.victims() == []


def test_a_borrower_that_overruns_is_evicted_for_the_owner_even_after_a_crash(cluster):
    first, big = wait_behind_a_deadline(cluster)
    cluster.wait_bound(cluster.create(gang("gang", 2, 2, **for_at_most("2s"))))
    cluster.wait_bound(cluster.create(pod("lone", 4, **for_at_most("2s"))))

    cluster.extender.kill()
    cluster.finish(first)
    cluster.extender.start()

    cluster.wait_bound(big)
    assert sorted(cluster.victims()) == ["gang-0", "gang-1", "lone"]
