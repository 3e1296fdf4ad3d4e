"""The scheduler's writes as API requests."""

from collections.abc import Callable

from extender.api.client import Client
from extender.scheduling import writes
from extender.service.writer.jobs import JobWrites
from extender.service.writer.nodes import NodeWrites
from extender.service.writer.pods import PodWrites
from extender.service.writer.reports import ReportWrites


class ApiWriter:
    def __init__(
        self, client: Client, leading: Callable[[], bool], fresh: Callable[[], bool]
    ) -> None:
        terms = client, leading, fresh
        self._pods, self._jobs = PodWrites(*terms), JobWrites(*terms)
        self._nodes, self._reports = NodeWrites(*terms), ReportWrites(*terms)

    async def __call__(self, write: writes.Write) -> writes.Result:
        match write:
            case writes.Annotate():
                return await self._pods.annotate(write)
            case writes.Mark():
                return await self._pods.mark(write)
            case writes.Lend():
                return await self._pods.lend(write)
            case writes.Delete():
                return await self._pods.evict(write)
            case writes.Bind():
                return await self._pods.bind(write)
            case writes.Resume():
                return await self._jobs.resume(write)
            case writes.Suspend():
                return await self._jobs.suspend(write)
            case writes.Unlabel():
                return await self._jobs.unlabel(write)
            case writes.Cordon():
                return await self._nodes.cordon(write)
            case writes.Provision():
                return await self._nodes.provision(write)
            case writes.Event():
                return await self._reports.event(write)
            case writes.SetCondition():
                return await self._reports.set_condition(write)
            case writes.Enqueue():
                return await self._reports.enqueue(write)
            case writes.SetTeamStatus():
                return await self._reports.set_team_status(write)
            case writes.Apply():
                return await self._reports.apply(write)
            case writes.Fetch():
                return await self._reports.fetch(write)
            case writes.Purge():
                return await self._reports.purge(write)
