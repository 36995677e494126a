import copy
import json
import runpy
from itertools import combinations
from pathlib import Path

import fastavro
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker
from avro.schema import parse
from unit.history import History

from scanledger.schemas import codec
from scanledger.schemas.asyncapi import contract_files, index
from scanledger.schemas.events import ErasureRequested, Event, Rejected
from scanledger.schemas.messages import Outcome, Promotion, Submission
from scanledger.schemas.topics import Topics

schema_of = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_schemas.py"))["schema_of"]

# Logs and tenants hold these. To change one, start a version: `python scripts/write_schemas.py Event`.
RELEASED = {
    "Event.v1.avsc": "073389c888f63588",
    "ControlEvent.v1.avsc": "2b55b90d0d48e9d0",
    "Task.v1.avsc": "4fbf465707354e74",
    "Submission.v1.avsc": "d863a707be9f7daa",
    "Promotion.v1.avsc": "1d0f8c858949e74b",
    "Outcome.v1.avsc": "6c95f3b4006a4c59",
}
SHARED_WITH_TENANTS = (Submission, Promotion, Outcome)


def unreadable(reader, writer):
    """As Apache's own checker has it."""
    checker = ReaderWriterCompatibilityChecker()
    return checker.get_compatibility(parse(json.dumps(reader)), parse(json.dumps(writer))).incompatibilities


def fields_in(part):
    """Each field of each record within a schema."""
    if isinstance(part, list):
        return set().union(*map(fields_in, part))
    if isinstance(part, dict):
        own = {(part["name"], one["name"]) for one in part.get("fields", ())}
        return own | fields_in(list(part.values()))
    return set()


def faults(record, versions):
    """Each version reads the earlier ones and drops nothing. Tenants' old programs also read later ones."""
    found = []
    for old, new in combinations(versions, 2):
        found += [*unreadable(new, old), *(fields_in(old) - fields_in(new))]
        found += unreadable(old, new) if record in SHARED_WITH_TENANTS else []
    return found


@pytest.mark.parametrize("record", codec.RECORDS)
def test_the_newest_version_is_the_typed_record_and_gets_on_with_all_before_it(record):
    assert codec.versions(record)[-1] == schema_of(record), "run scripts/write_schemas.py"
    assert faults(record, codec.versions(record)) == []


def test_a_released_version_is_never_rewritten():
    found = {
        f"{record.__name__}.v{number}.avsc": codec.header_of(schema)[2:].hex()
        for record in codec.RECORDS
        for number, schema in enumerate(codec.versions(record), 1)
    }
    assert RELEASED.items() <= found.items()


def field(schema, name):
    return next(one for one in schema["fields"] if one["name"] == name)


def facts(schema):
    return field(schema, "fact")["type"]


def fact(schema, name):
    return next(one for one in facts(schema) if one["name"] == name)


@pytest.mark.parametrize(
    ("record", "change", "breaks"),
    [
        (Promotion, lambda s: s["fields"].append({"name": "more", "type": "long", "default": 0}), False),
        (Promotion, lambda s: s["fields"].append({"name": "more", "type": "long"}), True),
        (Promotion, lambda s: s["fields"].remove(field(s, "pages")), True),
        (Promotion, lambda s: field(s, "pages").update(name="sheets"), True),
        (Promotion, lambda s: field(s, "pages").update(type="double"), True),
        (Promotion, lambda s: field(s, "pages").update(type=["null", "long"]), True),
        (
            Promotion,
            lambda s: field(field(s, "gate")["type"], "words").update(type="string", default=""),
            True,
        ),
        (Event, lambda s: facts(s).append({"type": "record", "name": "Stamped", "fields": []}), False),
        (Event, lambda s: s["fields"].append({"name": "more", "type": "long", "default": 0}), False),
        (Event, lambda s: s["fields"].append({"name": "more", "type": "long"}), True),
        (Event, lambda s: facts(s).remove(fact(s, "Rejected")), True),
        (Event, lambda s: fact(s, "ErasureRequested")["fields"].clear(), True),
    ],
)
def test_the_check_fails_a_change_that_loses_what_is_stored_or_breaks_a_tenant(record, change, breaks):
    changed = copy.deepcopy(codec.versions(record)[-1])
    change(changed)
    assert bool(faults(record, [*codec.versions(record), changed])) == breaks


def test_in_a_rolling_upgrade_the_older_release_reads_every_record_that_says_nothing_new(monkeypatch):
    old = copy.deepcopy(new := codec.versions(Event)[-1])
    facts(old).remove(fact(old, "Rejected"))
    fact(old, "ErasureRequested")["fields"].clear()

    def release(*versions):
        parsed = {codec.header_of(schema): fastavro.parse_schema(schema) for schema in versions}
        monkeypatch.setattr(codec, "_parsed", lambda _: parsed)

    history = History().archive()
    usual = [*history.log, history.event(ErasureRequested(), None)]
    novel = [history.event(Rejected(), history.id), history.event(ErasureRequested(by_source=True), None)]
    release(old, new)
    written = [codec.encode(event) for event in usual + novel]
    assert [codec.decode(record, Event) for record in written] == usual + novel
    release(old)
    assert [codec.decode(record, Event) for record in written[: len(usual)]] == usual
    for record in written[len(usual) :]:
        with pytest.raises(codec.Undecodable):  # so its partition halts, and no hold is skipped
            codec.decode(record, Event)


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
