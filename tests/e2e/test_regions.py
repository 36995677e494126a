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
