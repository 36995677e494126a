import tomllib
from pathlib import Path

import msgspec
import pytest
from gate.tools import born_digital, context, failed, stored
from msgspec.structs import asdict

from scanledger.corpus import pipeline
from scanledger.schemas.checks import Check
from scanledger.schemas.profile import Profile
from scanledger.schemas.reasons import Reason, Refusal

EXAMPLES = tomllib.loads((Path(__file__).parents[2] / "examples/profiles.toml").read_text())["profiles"]
SUBMISSIONS = {
    "marketplace-claim": (
        ["Order 302-1184", "Two plates arrived broken"],
        {"order_id": "302-1184", "reason": "damaged", "purchased_on": "2026-03-01"},
    ),
    "bill-of-lading": (
        ["Bill of lading BOL-2047", "Container ABCU 305438 3"],
        {"number": "BOL-2047", "shipped_on": "2026-03-01", "pages": 1},
    ),
    "medical-referral": (
        ["Patient P-55120", "Referred by the harbour surgery"],
        {"patient_id": "P-55120", "referred_on": "2026-03-01", "urgency": "routine"},
    ),
    "monthly-report": (["Report for 2026-03"], {"period": "2026-03", "snapshot": "9f2c41d0"}),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_its_own_kind_of_document_and_no_other(name):
    def submit(lines, metadata):
        with stored(born_digital(lines)) as source:
            return pipeline.process(
                source, context(**asdict(msgspec.convert(EXAMPLES[name], Profile))), metadata
            )

    lines, metadata = SUBMISSIONS[name]
    assert failed(submit(lines, metadata)) == {}
    assert failed(submit(["A shopping list"], metadata)) == {Check.FIELD_MISSING: ()}
    with pytest.raises(Refusal, match=Reason.INVALID_METADATA):
        submit(lines, {})


@pytest.mark.parametrize(
    ("toml", "fix"),
    [
        ('languages = ["en"]', "three-letter codes"),
        ('languages = ["eng+deu"]', "three-letter codes"),
        ("languages = []", "at least one language"),
        ("renditions = []", "at least one rendition"),
        ("thresholds = { min_text_coverage = 80 }", "0.8 for 80%"),
        ('required_fields = [{ name = "a" }]', "either a pattern or a metadata key"),
        ('required_fields = [{ name = "a", pattern = "(" }]', "Correct the regular expression"),
        ('required_fields = [{ name = "a", pattern = "x*" }]', "make it stricter"),
        ('required_fields = [{ name = "a", pattern = "x", page = 0 }]', "1 for the first page"),
        ('required_fields = [{ name = "a", pattern = "x" }, { name = "a", pattern = "y" }]', "rename one"),
        ('trust_roots = ["roots.pem"]', "PEM text"),
        ("require_signature = true", "needs trust_roots"),
        ('metadata_schema = { required = "a" }', r"metadata_schema at \$.required"),
    ],
)
def test_a_mistake_in_a_profile_is_refused_with_its_fix(toml, fix):
    with pytest.raises(msgspec.ValidationError, match=fix):
        msgspec.convert(tomllib.loads(toml), Profile)
