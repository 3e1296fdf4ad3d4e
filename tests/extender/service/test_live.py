"""A replica whose watch lags does not begin to lead."""

import pytest

from extender.api.client import Reply
from extender.cluster.intake import take_in
from extender.objects.policy import Policy
from extender.sandbox.builders import pod
from extender.service.live import LiveReplica
from extender.translate.kinds import POD


class NothingPending:
    async def request(self, method, path, params):
        return Reply(200, {"items": []})


@pytest.mark.parametrize(("node", "caught_up"), [("", False), ("a", True)])
async def test_the_watch_must_show_binds_that_no_record_announced(monkeypatch, node, caught_up):
    replica = LiveReplica(NothingPending(), Policy(), "gangsat", 60, None)
    take_in(replica.cluster, POD, pod("member", group="job"))

    async def after_one_event(condition, timeout):
        take_in(replica.cluster, POD, pod("member", group="job", node=node))
        return condition()

    monkeypatch.setattr(replica, "until", after_one_event)

    assert await replica._caught_up() is caught_up
