"""Keeping the meter's sums in one UsageRecord a day.

Each write has the day's totals and the rates of that moment. From those, and from the pods that
still run, the next leader makes up for the time between the last write and its own start.
"""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import partial

from extender.cluster.run_times import start_of
from extender.cluster.runs import requested_gpus
from extender.objects.names import USAGE_MONTH_LABEL, USAGE_OPEN_LABEL
from extender.objects.pod import Pod
from extender.objects.resources import is_accelerator, untyped
from extender.objects.usage import DAY, FIGURES, OTHERS, Spender, Spent, UsageRecord
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.states import Queue
from extender.scheduling.teams.meter import UsageMeter
from extender.scheduling.verbs.rejected import Rejected
from extender.scheduling.writes import Apply, Fetch, Purge, Result
from extender.teams.accounts import accounts_of
from extender.teams.hierarchy import Account
from extender.teams.turns import HALF_LIFE
from extender.translate.errors import BadInput
from extender.translate.kinds import USAGE
from extender.translate.usage import date_of, read_usage, usage_json

MOST_ROWS = 1000  # in a day. Further users are one row, and past twice this so are namespaces
MONTHS = 13  # that are kept, beside this one
_SOONEST, _LATEST = 1.0, 15.0  # between two writes
_ROWS_A_SECOND = 100
_AFTER_REFUSAL = 60.0


class Bills(Component):
    _meter: UsageMeter
    _queue: Queue
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._instance = re.sub(
            "[^a-z0-9]", "-", min(self.policy.schedulers or ["gangsat"]).lower()
        )
        self._instance = self._instance[:40].strip("-")
        self._days: dict[int, dict[Spender, Spent]] = {}
        self._began = self._summed = self._not_before = self.clock()
        self._at_start = self._runs_so_far()
        self._loaded = self._writing = self._active = False
        self._purged = -1  # on this day

    def lost(self, pod: Pod, seconds: float) -> None:
        now = self.clock()
        if seconds and self.policy.keeps_usage:
            self._post(self._meter.spender_of(pod), Spent(lost=seconds), now, now)

    def advance(self) -> float:
        """Write what is due, and say when to be called again."""
        if self._writing or not self.policy.keeps_usage or self.policy.dry_run:
            return math.inf
        waiting = self._queue.waiting or self._rejected.lone
        if self._loaded and not (self._meter.changed or self._active or waiting):
            self._summed = self.clock()
            return math.inf
        due = self._not_before
        if self._loaded and not self._meter.changed:
            due = max(due, self._summed + _LATEST)
        if self.clock() < due:
            return due
        self._writing = True
        self._sum()
        if self._loaded:
            self._write(int(self._summed // DAY))
        else:
            self.outbox.send(Fetch(USAGE, f"{USAGE_OPEN_LABEL}={self._instance}"), self._fetched)
        return math.inf

    def _runs_so_far(self) -> list[tuple[float, float, Spender, int]]:
        """What ran before this leader: the second of its start, its end, for whom, and its GPUs."""
        binds, meter = dict(self.cluster.binds), self._meter
        runs = [(pod, self._began, who, gpus) for pod, who, gpus in meter.paying()]
        runs += [(p, end, meter.spender_of(p), requested_gpus(p)) for end, p in self.cluster.exits]

        def second(pod: Pod, end: float) -> float:
            said = start_of(pod, end)
            return min(binds[pod.uid], said + 1) - 0.5 if pod.uid in binds else said

        return [(second(pod, end), end, who, gpus) for pod, end, who, gpus in runs]

    def _sum(self) -> None:
        since, self._summed, self._active = self._summed, self.clock(), False
        for spent in self._days.get(int(self._summed // DAY), {}).values():
            spent.gpus, spent.recent = 0, 0.0
        for spender, used, gpus, recent in self._meter.take():
            borrowed = used * self._borrowed_share(spender)
            row = self._post(spender, Spent(used, borrowed), since, self._summed)
            row.gpus, row.recent = row.gpus + gpus, row.recent + recent
            self._active |= gpus > 0
        waited: dict[Spender, dict[object, float]] = {}
        for entry in self._queue.waiting:
            spender = Spender("", entry.root.namespace, entry.rights.user, "")
            waited.setdefault(spender, {})[entry] = max(since, entry.in_queue.since)
        for pod, _ in self._rejected.pending():
            if not self.cluster.wishes_of(pod).held:
                jobs = waited.setdefault(self._meter.spender_of(pod), {})
                jobs.setdefault(pod.made_by or pod.uid, max(since, pod.created))
        for spender, jobs in waited.items():
            seconds = sum(max(0.0, self._summed - start) for start in jobs.values())
            self._post(spender, Spent(waited=seconds), since, self._summed)

    def _post(self, spender: Spender, spent: Spent, start: float, end: float) -> Spent:
        """Shares it out among the days between those times. Returns the row of the last."""
        accounts = accounts_of(self.cluster)
        spender = spender._replace(
            team=accounts.teams.of(spender.namespace).name if accounts else ""
        )
        last = int(end // DAY)
        for day in range(max(int(min(start, end) // DAY), last - 31 * MONTHS), last + 1):
            seconds = min(end, (day + 1) * DAY) - max(start, day * DAY)
            key, row = self._row(day, spender)
            for name in FIGURES:
                part = getattr(spent, name) * (seconds / (end - start) if end > start else 1)
                setattr(row, name, getattr(row, name) + part)
        self.journal("usage", spender=key, spent=spent)
        return row

    def _row(self, day: int, spender: Spender) -> tuple[Spender, Spent]:
        rows = self._days.setdefault(day, {})
        if spender not in rows and len(rows) >= MOST_ROWS:
            spender = spender._replace(user=OTHERS)
        if spender not in rows and len(rows) >= 2 * MOST_ROWS:
            spender = Spender(OTHERS, OTHERS, OTHERS, "")
        return spender, rows.setdefault(spender, Spent())

    def _borrowed_share(self, spender: Spender) -> float:
        accounts = accounts_of(self.cluster)
        if accounts is None or not accounts.teams.accelerators:
            return 0.0
        return _above_guarantee(accounts.teams.of(spender.namespace), spender.node_type)

    def _fetched(self, result: Result) -> None:
        if not self._ended(result):
            return
        self._loaded = self._meter.changed = True
        self._not_before = self.clock()  # only this replica may know what ended in the gap
        records = []
        for raw in result.items:
            try:
                records.append(read_usage(raw))
            except BadInput as error:
                self.journal("usage unreadable", message=str(error))
        for record in records:
            for spender, stored in record.rows.items():
                row = self._days.setdefault(record.day, {}).setdefault(spender, Spent())
                for name in FIGURES:
                    setattr(row, name, getattr(row, name) + getattr(stored, name))
        if records:
            self._make_up_for_gap(max(records, key=lambda each: (each.until, each.day)))
        self._at_start = []

    def _make_up_for_gap(self, last: UsageRecord) -> None:
        """A pod whose exit was not seen is taken to have run for half of the unwatched time."""
        until, began, gone = min(last.until, self._began), self._began, Counter[Spender]()
        for spender, stored in last.rows.items():
            gone[spender._replace(team="")] += stored.gpus
            self._meter.recall(spender, stored.recent * math.exp2((until - began) / HALF_LIFE))
        runs: Counter[tuple[Spender, float, float]] = Counter()
        # Start times are rounded down. The record has counted first those that surely ran then.
        self._at_start.sort(key=lambda run: (run[0] + 1 > until, -run[1]))
        for start, end, spender, gpus in self._at_start:
            if end <= until:
                continue
            if end < began and not gone[spender]:  # its job has gone too, with the user's name
                alike = (each for each in +gone if each._replace(user="") == spender)
                spender = next(alike, spender)
            counted = min(gone[spender], gpus) if start <= until else 0
            gone[spender] -= counted
            if end < began and start + 1 <= until:
                gpus = counted  # else the last leader had seen it end, sooner than this replica
            midway = max(until, (max(until, start) + min(end, start + 1)) / 2)
            runs[spender, until if counted else min(end, midway), end] += gpus
        unseen_end = (until + max(until, min(began, self.cluster.exits_since))) / 2
        runs.update({(each, until, unseen_end): gpus for each, gpus in gone.items()})
        for (spender, start, end), gpus in (+runs).items():
            used = gpus * (end - start)
            self._post(spender, Spent(used, used * self._borrowed_share(spender)), start, end)

    def _write(self, day: int) -> None:
        today = int(self._summed // DAY)
        suffix = "" if self._instance == "gangsat" else f"-{self._instance}"
        rows = {key: replace(row) for key, row in self._days.setdefault(day, {}).items()}
        record = UsageRecord(f"{date_of(day)}{suffix}", day, self._summed, rows)
        manifest = usage_json(record, self._instance if day == today else "")
        self.outbox.send(Apply(USAGE, manifest), partial(self._written, day, today))

    def _written(self, day: int, today: int, result: Result) -> None:
        """Today is written first, and then each earlier day that is still open."""
        if not self._ended(result):
            self._meter.changed = True
            return
        if day < today:
            del self._days[day]
        if (earliest := min(self._days)) < today:
            self._writing = True
            self._write(earliest)
        elif self._purged < today:
            self._purged, now = today, date_of(today)
            months = (divmod(now.year * 12 + now.month - 1 - n, 12) for n in range(-1, MONTHS + 1))
            kept = ",".join(f"{year}-{month + 1:02}" for year, month in months)
            self.outbox.send(
                Purge(USAGE, f"{USAGE_MONTH_LABEL},{USAGE_MONTH_LABEL} notin ({kept})")
            )

    def _ended(self, result: Result) -> bool:
        rows = len(self._days.get(int(self._summed // DAY), ()))
        pause = _AFTER_REFUSAL if 400 <= result.status < 500 else _SOONEST + rows / _ROWS_A_SECOND
        self._writing, self._not_before = False, self.clock() + pause
        return result.ok


def _above_guarantee(account: Account, node_type: str) -> float:
    """The part of a team's use on that type that is borrowed."""
    names = [name for name in account.borrows_above if is_accelerator(name)]
    on_type = [name for name in names if node_type and untyped(name)[1] == node_type]
    judging = on_type or [name for name in names if not untyped(name)[1]]
    used = sum(account.staying[name] for name in judging)
    above = sum(max(0, account.staying[name] - account.borrows_above[name]) for name in judging)
    if not on_type:  # what other types' guarantees judge is not shared out here
        used -= sum(account.staying[name] for name in names if untyped(name)[1])
    return min(1.0, above / used) if used > 0 else 0.0
