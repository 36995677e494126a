import copy
import json
import runpy
from itertools import permutations
from pathlib import Path

import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from avro.schema import parse

from scanledger.schemas import codec
from scanledger.schemas.asyncapi import contract_files, index
from scanledger.schemas.messages import Promotion
from scanledger.schemas.topics import Topics

schema_of = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_schemas.py"))["schema_of"]

# Tenants' programs hold these. To change one, start a version: `python scripts/write_schemas.py Promotion`.
RELEASED = {
    "Submission.v1.avsc": "d863a707be9f7daa",
    "Promotion.v1.avsc": "1d0f8c858949e74b",
    "Outcome.v1.avsc": "6c95f3b4006a4c59",
}


def faults(versions):
    """Why any version cannot read any other, as Apache's own checker has it."""
    found = []
    for reader, writer in permutations([parse(json.dumps(version)) for version in versions], 2):
        result = ReaderWriterCompatibilityChecker().get_compatibility(reader, writer)
        if result.compatibility is not SchemaCompatibilityType.compatible:
            found += result.incompatibilities
    return found


@pytest.mark.parametrize("record", codec.RECORDS)
def test_a_record_and_all_its_stored_versions_can_read_each_other(record):
    assert faults([*codec.versions(record), schema_of(record)]) == []
    assert codec.versions(record)[-1] == schema_of(record), "run scripts/write_schemas.py"


def test_a_released_version_is_never_rewritten():
    assert RELEASED.items() <= {schema.file: schema.fingerprint for schema in index().schemas}.items()


def field(schema, name):
    return next(one for one in schema["fields"] if one["name"] == name)


@pytest.mark.parametrize(
    ("change", "breaks"),
    [
        (lambda s: s["fields"].append({"name": "more", "type": "long", "default": 0}), False),
        (lambda s: s["fields"].append({"name": "more", "type": "long"}), True),
        (lambda s: s["fields"].remove(field(s, "pages")), True),
        (lambda s: field(s, "pages").update(name="sheets"), True),
        (lambda s: field(s, "pages").update(type="double"), True),
        (lambda s: field(s, "pages").update(type=["null", "long"]), True),
        (lambda s: field(field(s, "gate")["type"], "words").update(type="string", default=""), True),
    ],
)
def test_the_check_fails_a_change_that_breaks_old_readers_or_old_writers(change, breaks):
    changed = copy.deepcopy(codec.versions(Promotion)[-1])
    change(changed)
    assert bool(faults([*codec.versions(Promotion), changed])) == breaks


def test_the_asyncapi_document_names_the_real_topics_and_schemas():
    files, topics = contract_files(), Topics("eu")
    document = json.loads(files["asyncapi.json"])
    newest = {schema.record: json.loads(files[schema.file]) for schema in index().schemas}
    described = {
        channel["address"].format(region="eu", tenant="acme"): message["payload"]["schema"]
        for channel in document["channels"].values()
        for message in channel["messages"].values()
    }
    assert described == {
        topics.submissions("acme"): newest["Submission"],
        topics.outcomes("acme"): newest["Outcome"],
        topics.promoted("acme"): newest["Promotion"],
    }
