"""Which tasks to send next. Pure: the time and the backlog are arguments.

Each partition of a work topic is a slot that holds one task. A worker therefore gets new work exactly as
fast as it finishes, and the backlog stays in the folded state, where it can be taken in a fair order.
"""

from collections import Counter, deque
from datetime import datetime, timedelta
from typing import NamedTuple

from scanledger.projections.backlog import Open, Work
from scanledger.schemas.messages import Task


class Sent(NamedTuple):
    task: Task
    tenant: str
    bulk: bool
    time: datetime


class Slots:
    def __init__(self, count: int, patience: timedelta) -> None:
        self.count = count
        self.busy: dict[int, Sent] = {}
        self._free = deque(range(count))
        self._patience = patience
        self._last_served: dict[str, datetime] = {}

    def fill(self, backlog: list[Work], now: datetime) -> list[tuple[int, Task]]:
        """`backlog` must include every job that has a task in a slot."""
        self._release({(work.job, task.name): task for work in backlog for task in work.tasks}, now)
        taken = {(sent.task.job, sent.task.name) for sent in self.busy.values()}
        waiting = {
            work.job: (work, ready)
            for work in backlog
            if (ready := deque(t for t in work.tasks if t.due <= now and (work.job, t.name) not in taken))
        }
        filled = []
        while self._free and (eligible := self._eligible([work for work, _ in waiting.values()])):
            work, ready = waiting[self._whose_turn(eligible)]
            chosen, slot = ready.popleft(), self._free.popleft()
            if not ready:
                del waiting[work.job]
            self.busy[slot] = Sent(
                Task(work.job, chosen.name, chosen.attempt + 1), work.tenant, work.bulk, now
            )
            self._last_served[work.tenant] = now
            filled.append((slot, self.busy[slot].task))
        return filled

    def _eligible(self, waiting: list[Work]) -> list[Work]:
        if urgent := [work for work in waiting if not work.bulk]:
            return urgent
        # Bulk work leaves a slot for whatever comes next.
        return waiting if sum(sent.bulk for sent in self.busy.values()) < max(1, self.count - 1) else []

    def _whose_turn(self, waiting: list[Work]) -> str:
        tenants = Counter(sent.tenant for sent in self.busy.values())
        jobs = Counter(sent.task.job for sent in self.busy.values())

        def turn(work: Work) -> tuple[int, float, int, datetime]:
            served = self._last_served.get(work.tenant)
            return tenants[work.tenant], served.timestamp() if served else 0, jobs[work.job], work.due

        return min(waiting, key=turn).job

    def _release(self, tasks: dict[tuple[str, str], Open], now: datetime) -> None:
        for slot, sent in list(self.busy.items()):
            if not self._under_way(sent, tasks.get((sent.task.job, sent.task.name)), now):
                del self.busy[slot]
                self._free.append(slot)

    def _under_way(self, sent: Sent, task: Open | None, now: datetime) -> bool:
        if task is None:
            return False
        if task.attempt == sent.task.attempt:
            return task.leased and task.due > now
        return task.attempt == sent.task.attempt - 1 and now - sent.time < self._patience
