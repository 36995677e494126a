from datetime import timedelta

import httpx
import pytest
from e2e.harness import archived, eventually, typed, unique
from ops.rules import selectors
from prometheus_client.parser import text_string_to_metric_families

from scanledger.ledger.journal import Subject, claim, now
from scanledger.schemas import events
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash, partition_of
from scanledger.schemas.operations import Stats


def get(plane, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.get(plane.url + path, headers=headers, timeout=60, trust_env=False)


def scrapers_token(plane):
    return (plane.folder / "metrics.token").read_text().strip()


class Scrape:
    def __init__(self, plane):
        self.text = get(plane, "/metrics", scrapers_token(plane)).raise_for_status().text
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def matching(self, name, labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def __call__(self, name, **labels):
        (sample,) = self.matching(f"scanledger_{name}", labels)
        return sample.value

    @property
    def totals(self):
        return [family for family in self.families if family.type != "gauge"]


def test_metrics_follow_each_job_and_name_none(plane, tenant, client):
    done = archived(client, document=(document := unique("doc")))
    with pytest.raises(Denied):
        client.submit(typed(), document)
    doubted = client.wait(client.submit(typed("No number"), unique("doc"), profile="claim", bulk=True).job)
    assert doubted.state == "review"
    scrape = Scrape(plane)
    for lane in ("standard", "bulk"):
        assert scrape("jobs_accepted_total", tenant=tenant, lane=lane) == 1
        assert scrape("jobs_under_way", tenant=tenant, lane=lane) == 0
    assert scrape("jobs_settled_total", tenant=tenant, state="archived") == 1
    assert scrape("identity_conflicts_total", tenant=tenant) == 1
    assert scrape("promotion_lag_seconds_bucket", tenant=tenant, lane="standard", le="900.0") == 1
    lag = scrape("promotion_lag_seconds_sum", tenant=tenant, lane="standard")
    assert lag == pytest.approx(done.elapsed_seconds, abs=0.01)
    assert scrape("processing_seconds_count", stage="render", lane="standard") >= 1
    assert (scrape("reviews_waiting", tenant=tenant), scrape("reviews_overdue", tenant=tenant)) == (1, 0)
    assert 71 < scrape("review_time_left_seconds", tenant=tenant) / 3600 < 72
    assert document not in scrape.text and done.job[:16] not in scrape.text
    assert len({name for name, *_ in selectors()}) > 20
    for name, matched, grouped in selectors():
        assert any(grouped <= s.labels.keys() for s in scrape.matching(name, matched)), (name, matched)

    stats = client.call("GET", "/v1/stats", Stats, {"buckets": 5})
    assert (stats.tenant, len(stats.times)) == (tenant, 5)
    assert [(s.stage, s.count) for s in stats.stages] == [
        ("validate", 1),
        ("render", 1),
        ("promote", 1),
        ("job", 1),
    ]
    whole = stats.stages[-1]
    assert whole.processing.p99 == max(whole.lag) == pytest.approx(lag, abs=0.001)
    printed = plane.run("stats", "--tenant", tenant, "--since", "15m", "--bulk").stdout.splitlines()
    assert [line.split()[:2] for line in printed[-2:]] == [["promote", "1"], ["job", "0"]]


def test_only_a_token_of_the_whole_plane_scrapes_and_the_scrapers_does_nothing_else(plane, tenant):
    assert get(plane, "/metrics").status_code == get(plane, "/metrics", "sl_wrong").status_code == 401
    assert get(plane, "/metrics", plane.token(tenant)).status_code == 403
    for path in ("/v1/jobs", "/v1/stats", "/v1/principals"):
        assert get(plane, path, scrapers_token(plane)).status_code == 403


def test_a_tenant_sees_only_its_own_stats_over_a_bounded_period(plane, tenant):
    token = plane.token(tenant, "observe")
    assert {stage["count"] for stage in get(plane, "/v1/stats?since=P7D", token).json()["stages"]} == {0}
    assert get(plane, "/v1/stats?tenant=default", token).status_code == 404
    assert get(plane, "/v1/stats", plane.token(tenant, profiles=["claim"])).status_code == 403
    for since in ("P99D", "9999-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "soon"):
        assert get(plane, f"/v1/stats?since={since}", token).status_code == 422


def test_a_time_with_no_zone_is_in_utc(plane, tenant, client):
    since = f"{now() - timedelta(days=1):%FT%T}"
    assert client.call("GET", "/v1/stats", dict, {"since": since})["since"] == f"{since}Z"
    assert (
        plane.json("stats", "--tenant", tenant, "--since", since, env={"TZ": "JST-9"})["since"] == f"{since}Z"
    )


def test_trouble_is_seen_and_a_restart_or_a_replay_changes_no_total(deploy):
    plane = deploy("[work]\nreview_hours = 1e-9\n").up("api")
    plane.start("core", "worker", "project")
    client = plane.client("default")
    stuck, doubted, _ = (client.submit(typed(), f"d{n}", bulk=n == 2) for n in range(3))

    async def fail(inner):
        past = now() - timedelta(seconds=1)
        for job, fact, reason in [
            (stuck, events.Leased("validate", 1, past), "due"),
            (stuck, events.Leased("validate", 2, past), "due"),
            (stuck, events.AttemptFailed("validate", 2, events.Fault.CRASH, "", past), "timed-out"),
            (doubted, events.Leased("validate", 1, past), "due"),
            (
                doubted,
                events.AttemptFailed("validate", 1, events.Fault.NEEDS_REVIEW, "", past),
                "unusual-codec",
            ),
        ]:
            event = claim(Subject("default", job.document, job.job), fact, "test", reason)
            for _ in range(2):  # a resend counts for nothing
                assert (await inner.journal.decide(event)).applied

    plane.inside(fail)
    before = eventually(lambda: (scrape := Scrape(plane))("projection_lag_records") == 0 and scrape)
    assert [before(f"{name}_total", stage="validate") for name in ("leases", "leases_expired")] == [3, 1]
    assert before("retries_total", stage="validate", reason="timed-out") == 1
    assert (before("reviews_overdue"), before("stalled_deletions")) == (1, 0)
    for lane in ("standard", "bulk"):
        assert before("jobs_under_way", lane=lane) == before("queue_jobs", stage="validate", lane=lane) == 1
        assert before("oldest_job_age_seconds", lane=lane) > 0
    assert before("seal_lag_records") == before("projected_records_total")
    assert before("seal_lag_seconds") > before("oldest_job_age_seconds", lane="standard")
    assert before("oldest_temporary_age_seconds") > 0

    plane.kill("core")
    plane.kill("api")
    plane.start("api")
    plane.run("replay")
    eventually(plane.ready)
    assert Scrape(plane).totals == before.totals

    async def erase(inner):
        subject = Subject("default", doubted.document, doubted.job)
        refused = events.DisposalFailed("refused", now())
        for fact in (events.Rejected(), events.ErasureRequested(), events.ErasureBegun(), refused):
            assert (await inner.journal.decide(claim(subject, fact, "test", "requested"))).applied

    plane.produce(plane.site.topics.events, b"not an event", partition=other_partition(plane, doubted))
    assert Scrape(plane)("projection_lag_records") == 1
    plane.start("core", "worker", "project", "seal")
    plane.inside(erase)
    plane.operator().call("PUT", "/v1/tenants/default/pause", dict)
    after = eventually(lambda: (scrape := Scrape(plane))("seal_lag_records") == 0 and scrape)
    assert (after("halted_partitions"), after("seal_lag_seconds"), after("tenant_paused")) == (1, 0, 1)
    assert after("queue_jobs", stage="validate", lane="standard") == 0
    assert (
        after("erasures_waiting") == after("stalled_deletions") == 1 and after("overdue_expiry_seconds") > 0
    )

    found = {one["check"]: one for one in plane.json("doctor", status=1)}
    assert (
        "scanledger worker dispatch publish index validate render promote dispose" in found["workers"]["fix"]
    )
    assert "halted" in found["lag"]["detail"]


def other_partition(plane, job):
    return (partition_of(document_hash("default", job.document), plane.site.partitions) + 1) % 3
