import pytest
from documents.making import refusal, typed_pdf, validated

from scanledger.schemas.reasons import Reason

SCHEMA = {
    "type": "object",
    "required": ["claim"],
    "additionalProperties": False,
    "properties": {
        "claim": {"type": "string", "pattern": "^CLM-"},
        "filed": {"type": "string", "format": "date"},
        "seen": {"type": "string", "format": "date-time"},
        "kind": {"enum": ["damage", "loss"]},
        "period": {"type": "integer"},
        "parties": {"type": "object", "additionalProperties": {"type": "integer"}},
    },
}


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        ({}, "claim is required"),
        ({"claim": "Secret"}, "claim does not meet pattern"),
        ({"claim": "CLM-1", "filed": "2026-02-30"}, 'filed does not meet format "date"'),
        ({"claim": "CLM-1", "seen": "Secret"}, 'seen does not meet format "date-time"'),
        ({"claim": "CLM-1", "kind": "Secret"}, 'kind does not meet enum ["damage", "loss"]'),
        ({"claim": "CLM-1", "Secret": 1}, "the metadata does not meet additionalProperties"),
        ({"claim": "CLM-1", "parties": {"Secret": "Secret"}}, "parties does not meet type"),
    ],
)
def test_a_refusal_names_the_rule_and_nothing_that_was_submitted(metadata, said):
    refused = refusal(typed_pdf(), metadata=metadata, metadata_schema=SCHEMA)
    assert refused.reason == Reason.INVALID_METADATA
    assert refused.detail.startswith(said)
    assert "Secret" not in str(refused)


def test_only_the_fields_that_the_profile_names_are_public():
    metadata = {"claim": "CLM-1", "kind": "loss", "period": 202601, "seen": "2026-01-05T10:00:00Z"}
    public = ("kind", "period", "filed")
    validation, _ = validated(typed_pdf(), metadata, metadata_schema=SCHEMA, public_fields=public)
    assert validation.public_fields == {"kind": "loss", "period": "202601"}
