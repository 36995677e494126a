import pytest
from e2e.harness import typed

from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash


@pytest.mark.parametrize(
    ("regions", "terms"), [([], {"region": "elsewhere"}), ([], {"policy": "elsewhere"}), (["elsewhere"], {})]
)
def test_a_submission_for_another_region_is_refused_before_any_byte_is_stored(plane, regions, terms):
    tenant = plane.add_tenant(regions=regions)
    with pytest.raises(Denied) as denied:
        plane.client(tenant).submit(typed(), "claim", **terms)
    assert (denied.value.problem.status, denied.value.problem.reason) == (422, "region-not-permitted")
    assert plane.objects(document_hash(tenant, "claim")) == []


def test_two_planes_keep_apart_and_the_drill_proves_both(plane, deploy, tmp_path):
    (tmp_path / "token").write_text(plane.token("default"))
    other = deploy(
        f'[regions.{plane.region}]\nurl = "{plane.url}"\ntoken_file = "{tmp_path / "token"}"\n'
    ).up()
    (tmp_path / "note.pdf").write_bytes(typed())
    job = other.json("ingest", tmp_path / "note.pdf", "--document", "routed", "--region", plane.region)["job"]
    prefix = document_hash("default", "routed")
    assert plane.objects(prefix) and not other.objects(prefix)
    assert plane.operator().status(job).region == plane.region
    assert "no such job" in other.run("status", job, status=1).stderr
    assert plane.site.master_key.read_bytes() != other.site.master_key.read_bytes()

    reports = other.json("drill")
    assert [(report["region"], report["passed"]) for report in reports] == [
        (other.region, True),
        (plane.region, True),
    ]
    assert plane.operator().status(reports[1]["job"]).state == "erased"
    (tmp_path / "token").write_text("sl_revoked")
    other.run("tenant", "pause", "default")
    paused, refused = (report["failure"] for report in other.json("drill", status=1))
    assert "paused" in paused and "revoked" in refused
