"""Each case is two hours of samples, a minute apart, and exactly the alerts that fire at its end."""

import shutil

import pytest
import yaml
from ops.rules import ALERTS, FILE, ROOT, promtool

STANDARD, BULK = 'tenant="a",lane="standard"', 'tenant="a",lane="bulk"'
DOWN = ("ScanledgerIsDown", "critical")
PAUSED = {'tenant_paused{tenant="a"}': "1x120"}
RESUMED = {'tenant_paused{tenant="a"}': "1x90 0x30"}
LONG_RESUMED = {'tenant_paused{tenant="a"}': "1x30 0x90"}


def oldest(values, labels=STANDARD):
    return {f"oldest_job_age_seconds{{{labels}}}": values}


def promoted(every, fresh, labels=STANDARD):
    return {
        f"promotion_lag_seconds_count{{{labels}}}": every,
        f'promotion_lag_seconds_bucket{{{labels},le="900.0"}}': fresh,
    }


def render(leases, **others):
    return {
        f'{name}{{stage="render"}}': values for name, values in {"leases_total": leases, **others}.items()
    }


def retries(leases, each):
    reasons = ("outage", "timed-out")
    return render(leases) | {f'retries_total{{stage="render",reason="{reason}"}}': each for reason in reasons}


def tenant(**series):
    return {f'{name}{{tenant="a"}}': values for name, values in series.items()}


def both(alert):
    return f"{alert} warning", f"{alert} critical"


CASES = {
    "a young job": (oldest("800x120"),),
    "an old job": (oldest("1000x120"), "JobsAreOld warning"),
    "a very old job": (oldest("0+60x120"), *both("JobsAreOld")),
    "a job that is old for a moment": (oldest("0x117 3000x2"),),
    "an old bulk job": (oldest("0+60x120", BULK),),
    "an old job of a paused tenant": (oldest("0+60x120") | PAUSED,),
    "an old job of a tenant just resumed": (oldest("0+60x120") | RESUMED,),
    "an old job long after a pause": (oldest("0+60x120") | LONG_RESUMED, *both("JobsAreOld")),
    "an old job beside a paused tenant": (
        oldest("1000x120", 'tenant="b",lane="standard"') | PAUSED,
        "JobsAreOld warning",
    ),
    "a few late promotions": (promoted("0+100x120", "0+98x120"),),
    "a slow burn": (promoted("0+100x120", "0+90x120"), "FreshnessBurn warning"),
    "a fast burn": (promoted("0+100x120", "0+70x120"), *both("FreshnessBurn")),
    "a burn that has ended": (promoted("0+100x120", "0x80 100+100x39"),),
    "one late job on a quiet day": (promoted("0x116 1x3", "0x120"),),
    "late bulk promotions": (promoted("0+100x120", "0x120", BULK),),
    "late promotions after a pause": (promoted("0x90 100+100x29", "0x120") | RESUMED,),
    "submissions that nobody admits": (tenant(submissions_waiting="5x120"), "SubmissionsStuck warning"),
    "submissions that move": (tenant(submissions_waiting="5x120", jobs_accepted_total="0+1x120"),),
    "submissions of a paused tenant": (tenant(submissions_waiting="5x120") | PAUSED,),
    "a retry storm": (retries("0+20x120", "0+3x120"), "RetryStorm warning"),
    "retries among much work": (retries("0+100x120", "0+3x120"),),
    "a few retries": (retries("0+1x120", "0+0.5x120"),),
    "leases that keep expiring": (
        render("0+10x120", leases_expired_total="0+2x120"),
        "LeasesExpiring warning",
    ),
    "one killed worker": (render("0+1x120", leases_expired_total="0x105 4x14"),),
    "due tasks and no leases": (render("7x120", queue_age_seconds="0+60x120"), "LeaseStarvation critical"),
    "a long queue that moves": (render("0+1x120", queue_age_seconds="0+60x120"),),
    "an idle stage": (render("7x120", queue_age_seconds="0x120"),),
    "many conflicts": (tenant(identity_conflicts_total="0+1x120"), "IdentityConflicts warning"),
    "a conflict": (tenant(identity_conflicts_total="0x100 1x19"),),
    "a review with time": (tenant(review_time_left_seconds="90000-60x120", reviews_overdue="0x120"),),
    "a review near its deadline": (tenant(review_time_left_seconds="9000-60x120"), "ReviewIsDue warning"),
    "an overdue review": (
        tenant(review_time_left_seconds="0-60x120", reviews_overdue="1x120"),
        *both("ReviewIsDue"),
    ),
    "an hour past expiry": ({"overdue_expiry_seconds{}": "0+60x120"}, "DeletionIsOverdue warning"),
    "a day past expiry": ({"overdue_expiry_seconds{}": "90000+60x120"}, *both("DeletionIsOverdue")),
    "a hold just released": ({"overdue_expiry_seconds{}": "0x117 900000x2"},),
    "an erasure that does not end": (
        tenant(oldest_erasure_age_seconds="0+60x120"),
        "ErasureIsStalled critical",
    ),
    "a store that refuses": ({"stalled_deletions{}": "1x120"}, "ErasureIsStalled critical"),
    "a store that refused once": (
        {"stalled_deletions{}": "0x115 1x4"} | tenant(oldest_erasure_age_seconds="9x120"),
    ),
    "a sealer that keeps up": ({"seal_lag_seconds{}": "2x120"},),
    "a slow sealer": ({"seal_lag_seconds{}": "400x120"}, "AuditLag warning"),
    "a dead sealer": ({"seal_lag_seconds{}": "0+60x120"}, *both("AuditLag")),
    "a halted partition": ({"halted_partitions{}": "0x119 1"}, "PartitionHalted critical"),
    "a dead projector": (
        {"projection_lag_records{}": "3x120", "projected_records_total{}": "9x120"},
        "ProjectionLag critical",
    ),
    "a slow projector": (
        {"projection_lag_records{}": "20000x120", "projected_records_total{}": "0+9x120"},
        "ProjectionLag critical",
    ),
    "a busy projector": ({"projection_lag_records{}": "3x120", "projected_records_total{}": "0+9x120"},),
    "a record just skipped": ({"undecodable_records_total{}": "0x110 1x9"}, "RecordsSkipped warning"),
    "a record skipped long ago": ({"undecodable_records_total{}": "0x10 1x109"},),
    "a full disk": ({"disk_free_bytes{}": "5x120", "disk_size_bytes{}": "100x120"}, "DiskIsFilling warning"),
    "no Kafka": ({"kafka_up{}": "0x120"}, "KafkaIsDown critical"),
    "all is well": (
        {
            "kafka_up{}": "1x120",
            "halted_partitions{}": "0x120",
            "disk_free_bytes{}": "50x120",
            "disk_size_bytes{}": "100x120",
        },
    ),
}


def expected(alerts):
    return [(f"Scanledger{name}", severity) for name, severity in map(str.split, alerts)]


def check(folder, series, minutes, firing):
    """`firing` has the region, name and severity of every alert."""
    labels = (f'{{region="{r}",alertname="{a}",severity="{s}"}}' for r, a, s in firing)
    samples = [{"labels": its.replace('region="",', ""), "value": 1} for its in labels]
    query = 'max by (region, alertname, severity) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": f"{minutes}m", "exp_samples": samples}],
    }
    (folder / "cases.yml").write_text(yaml.dump({"rule_files": [str(FILE)], "tests": [test]}))
    promtool("test", "rules", folder / "cases.yml")


def test_each_situation_fires_its_alerts_and_no_others(tmp_path):
    # Each case is a region, with two API processes whose figures must count once.
    series = {
        "scanledger_" + selector.replace("{", f'{{region="{name}",instance="{instance}",'): values
        for name, (given, *_) in CASES.items()
        for selector, values in given.items()
        for instance in "12"
    }
    firing = [(name, *alert) for name, (_, *alerts) in CASES.items() for alert in expected(alerts)]
    check(tmp_path, series | {'up{job="scanledger"}': "1x120"}, 120, firing)


@pytest.mark.parametrize(("apis", "down"), [([], True), (["0x5", "0x5"], True), (["0x5", "1x5"], False)])
def test_the_plane_is_down_only_when_no_api_answers(tmp_path, apis, down):
    series = {f'up{{job="scanledger",instance="{number}"}}': up for number, up in enumerate(apis)}
    check(tmp_path, series, 5, [("", *DOWN)] * down)


def test_every_alert_has_a_case_that_fires_it():
    assert {alert for _, *alerts in CASES.values() for alert in expected(alerts)} | {DOWN} == ALERTS


@pytest.mark.parametrize("alert", sorted({name for name, _ in ALERTS}))
def test_the_runbook_has_an_action_for_every_alert(alert):
    assert f"\n## {alert}\n" in (ROOT / "docs/runbook.md").read_text()


def test_prometheus_accepts_the_example_configuration(tmp_path):
    shutil.copytree(FILE.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "metrics.token").write_text("made by the test\n")
    promtool("check", "config", tmp_path / "prometheus.yml")
