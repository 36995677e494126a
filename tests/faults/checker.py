"""Holds what the clients were told, and what the plane now has, to each guarantee.

It uses none of the fold's code, so that a fault in the rules cannot excuse itself.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from faults.clients import PATIENCE
from faults.history import FAILED, OK
from faults.papers import TENANT

from scanledger.schemas.identity import revision_prefix

_GONE = ("erasing", "erased")
_MOST_RESIDENT = 1500 << 20
_MOST_LINES = 100  # of one part's log in any second
_MOST_LEASES = 60  # for a job, whose documents here have at most five tasks


class Anomaly(NamedTuple):
    code: str
    about: str


class Checker:
    def __init__(self, evidence):
        self.evidence, self.jobs = evidence, evidence.jobs
        self.papers = {call.paper.job: call.paper for call in evidence.calls}
        self._calls = defaultdict(list)
        for call in evidence.calls:
            self._calls[call.action].append(call)
            self._calls[call.action, call.paper.job].append(call)

    def anomalies(self):
        rules = (
            self.accepted_bytes_never_change,
            self.accepted_means_durable,
            self.a_job_is_promoted_once,
            self.nothing_is_promoted_before_the_gate,
            self.an_outage_fails_no_job,
            self.a_replay_gives_the_same_answers,
            self.secrets_stay_in_the_vault,
            self.erased_means_gone,
            self.a_hold_wins,
            self.everything_is_bounded,
            self.every_read_is_authorised_and_logged,
            self.the_verifiers_agree,
        )
        return [Anomaly(code, str(about)) for rule in rules for code, about in rule()]

    def ok(self, *key):
        return [call for call in self._calls[key if key[1:] else key[0]] if call.outcome == OK]

    def possible(self, action, job):
        return [call for call in self._calls[action, job] if call.outcome != FAILED]

    def accepted_bytes_never_change(self):
        for job, seen in self.jobs.items():
            if job in self.papers and seen.status.source_sha256 != self.papers[job].sha256:
                yield "altered", job
        for call in self.ok("read"):
            seen = self.jobs.get(call.paper.job)
            wanted = call.paper.sha256 if call.name == "source" else seen and seen.status.output_sha256
            if call.answer != wanted:
                yield "altered", call
        revisions = Counter((seen.status.document, seen.status.revision) for seen in self.jobs.values())
        yield from (
            ("two-jobs-for-a-revision", revision) for revision, count in revisions.items() if count > 1
        )

    def accepted_means_durable(self):
        acknowledged = {}
        for call in self.ok("submit"):
            acknowledged[call.paper.job] = min(call.ended, acknowledged.get(call.paper.job, call.ended))
            if call.answer["job"] != call.paper.job or call.paper.job not in self.jobs:
                yield "lost", call
        yield from (("phantom", job) for job in self.jobs if not self.possible("submit", job))
        for call in self.evidence.last_reads:
            status = self.jobs[call.paper.job].status
            readable = status.state == "archived" or (call.name == "source" and status.state not in _GONE)
            if readable and call.outcome != OK:
                yield "lost", call
        for call in self._calls["status"] + self._calls["erase"] + self._calls["hold"]:
            if call.status == 404 and acknowledged.get(call.paper.job, call.began) < call.began:
                yield "vanished", call
        for job in self.jobs:
            looks = self.ok("status", job)
            for look in looks:
                if any(e.ended < look.began and e.answer["version"] > look.answer["version"] for e in looks):
                    yield "went-back", look

    def a_job_is_promoted_once(self):
        told = defaultdict(list)
        for promotion in self.evidence.promotions:
            told[promotion.job].append((str(promotion.kind), promotion.output_sha256))
        for job in self.jobs.keys() | told.keys():
            seen, wanted = self.jobs.get(job), []
            if seen and _promoted_at(seen):
                kinds = ("promoted", "erased") if seen.status.state == "erased" else ("promoted",)
                wanted = [(kind, seen.status.output_sha256) for kind in kinds]
            if told[job] != wanted:
                yield "doubled" if len(told[job]) > len(wanted) else "untold", f"{job}: {told[job]}"
        ids = Counter(outcome.id for outcome in self.evidence.outcomes)
        yield from (("doubled", f"the outcome {each}") for each, count in ids.items() if count > 1)

    def nothing_is_promoted_before_the_gate(self):
        for job, seen in self.jobs.items():
            promoted, judged = _promoted_at(seen), seen.applied("Judged")
            examined = [r for r in judged if r.details["output_sha256"] == seen.status.output_sha256]
            waived = seen.applied("Released") and self.possible("waive", job)
            passed = examined and not examined[-1].details["gate"]["failed"] and self._kind(job) != "bare"
            if promoted and not (passed or (examined and waived)):
                yield "ungated", job
            early = [r for r in seen.applied("Retrieved") if not promoted or r.number < promoted]
            if any(r.details["kind"] == "pdf" and "review" not in r.details["scopes"] for r in early):
                yield "read-before-the-gate", job

    def an_outage_fails_no_job(self):
        for job, seen in self.jobs.items():
            status, kind = seen.status, self._kind(job)
            wanted = {"damaged": "rejected", "bare": "review"}.get(kind, "archived")
            wanted = "archived" if seen.applied("Released") else wanted
            if status.open_tasks or status.state in ("accepted", "processing", "validating", "erasing"):
                yield "stuck", f"{job} is {status.state}"
            elif status.state not in (wanted, "erased") or (status.state == "review" and not status.gate):
                yield "failed", f"{job} ({kind}) is {status.state}: {status.reason}"
            for failure in seen.applied("AttemptFailed"):
                if failure.details["fault"] != "outage":
                    yield "charged-for-an-outage", f"{job}: {failure.reason}, {failure.details['detail']}"
            refusals = seen.applied("Refused")
            if refusals and (
                not refusals[0].reason or seen.applied("Leased")[-1].number > refusals[0].number
            ):
                yield "bad-input-retried", job
        yield from ((code, "after healing") for code in self.evidence.unmet)
        for call in self._calls["submit"]:
            if 400 <= call.status < 500 and call.status not in (409, 410, 429):
                yield "refused", call
        yield from (("server-error", call) for call in self.evidence.calls if call.status == 500)

    def a_replay_gives_the_same_answers(self):
        replayed = self.evidence.replayed
        for job in self.jobs.keys() | replayed.keys():
            if job not in self.jobs or job not in replayed or not _same(self.jobs[job], replayed[job]):
                yield "replay-differs", job
        archived = {job for job, seen in self.jobs.items() if seen.status.state == "archived"}
        yield from (("search-differs", job) for found in self.evidence.found for job in archived ^ found)

    def secrets_stay_in_the_vault(self):
        return (("leak", place) for place in self.evidence.leaks)

    def erased_means_gone(self):
        yield from (("copy-left", copy) for copy in self.evidence.left)
        stored = {"/".join(key.split("/")[:2]) + "/" for key in self.evidence.objects}
        for job, seen in self.jobs.items():
            status = seen.status
            if status.state in _GONE and not self.possible("erase", job):
                yield "erased-unasked", job
            if status.state != "erased" and self.ok("erase", job) and not status.holds:
                yield "not-erased", job
            if status.state == "erased":
                listed = any(copy.disposition in ("present", "deleting") for copy in seen.ledger.copies)
                if listed or revision_prefix(TENANT, status.document, status.revision) in stored:
                    yield "copy-left", job
                begun = min(
                    (c.ended for c in self.ok("status", job) if c.answer["state"] in _GONE), default=0
                )
                yield from (("read-after-erasure", c) for c in self.ok("read", job) if 0 < begun < c.began)

    def a_hold_wins(self):
        released = {call.name for call in self._calls["release"] if call.outcome != FAILED}
        revisions = defaultdict(list)
        for seen in self.jobs.values():
            revisions[seen.status.document].append(seen.status)
        for call in self.ok("hold"):
            placed = [hold for hold in call.answer["holds"] if hold["name"] == call.name]
            for status in revisions[call.paper.document] if call.name not in released else ():
                if not placed or call.name not in {hold.name for hold in status.holds}:
                    yield "hold-lost", call
                elif status.state in _GONE and status.job not in placed[0]["too_late"]:
                    yield "erased-under-a-hold", call
        for call in self.ok("release"):
            if any(
                call.name == hold.name for status in revisions[call.paper.document] for hold in status.holds
            ):
                yield "hold-came-back", call
        yield from (
            ("erased-under-a-hold", job) for job, seen in self.jobs.items() if _begun_while_held(seen)
        )

    def everything_is_bounded(self):
        yield from (("litter-in-the-spool", name) for name in self.evidence.litter)
        yield from (
            ("flooded-log", name) for name, rate in self.evidence.chatter.items() if rate > _MOST_LINES
        )
        if self.evidence.peak > _MOST_RESIDENT:
            yield "unbounded-memory", f"a process of {self.evidence.peak >> 20} MB"
        for job, seen in self.jobs.items():
            if (leases := sum(record.event == "Leased" for record in seen.history.records)) > _MOST_LEASES:
                yield "unbounded-log", f"{job} has {leases} claims"
        yield from (
            ("unanswered", call) for call in self.evidence.calls if call.ended - call.began >= PATIENCE
        )

    def every_read_is_authorised_and_logged(self):
        yield from (("unauthorised-read", call) for call in self.ok("pry"))
        for job, seen in self.jobs.items():
            logged = [(r.time.timestamp(), r.details["kind"]) for r in seen.applied("Retrieved")]
            for call in sorted(self.ok("read", job), key=lambda call: call.ended):
                during = [e for e in logged if e[1] == call.name and call.began - 0.002 <= e[0] <= call.ended]
                if during:
                    logged.remove(min(during))
                else:
                    yield "unlogged-read", call

    def the_verifiers_agree(self):
        for command, done in self.evidence.commands.items():
            if done.returncode:
                yield command.replace(" ", "-"), (done.stdout + done.stderr)[-2000:]

    def _kind(self, job):
        return job in self.papers and self.papers[job].kind


def _promoted_at(seen):
    """The number of the record that archived the job."""
    return next((record.number for record in seen.history.records if record.state == "archived"), None)


def _same(before, after):
    """A sweep may add a record between the two looks, which is part of no other answer."""
    records = before.history.records
    return (before.status, before.ledger, records) == (
        after.status,
        after.ledger,
        after.history.records[: len(records)],
    )


def _begun_while_held(seen):
    holds = set()
    for record in seen.applied("HoldPlaced", "HoldReleased", "ErasureBegun"):
        if record.event == "ErasureBegun":
            return bool(holds)
        holds ^= {record.details["name"]}
    return False
