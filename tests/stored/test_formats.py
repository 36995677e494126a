"""Today's code reads what every release stored, and makes the same of it."""

import runpy
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from stored.sample import SAMPLES, TENANTS, as_far_as

from scanledger import stack
from scanledger.ledger.audit.notes import PublicKey
from scanledger.ledger.audit.receipts import check_receipt
from scanledger.ledger.audit.verify import verify
from scanledger.producers.client import read_settings
from scanledger.schemas import codec
from scanledger.schemas.audit import Receipt
from scanledger.schemas.control import ControlEvent, ControlFact, Definable
from scanledger.schemas.events import Event, Fact
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.plane import Control, fold_control
from scanledger.schemas.fold.records import CONTROL_PARTITION, stream_of
from scanledger.schemas.fold.state import Document
from scanledger.schemas.messages import Outcome, Promotion, Submission, Task
from scanledger.schemas.policy import Policy
from scanledger.schemas.profile import Profile
from scanledger.settings import load_settings

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=str)


def event_in(row):
    return codec.decode(row["record"], ControlEvent if row["partition"] == CONTROL_PARTITION else Event)


def key_of(sample):
    return PublicKey.parse((sample.path / "home" / "audit.pub").read_text())


def test_every_fact_is_in_some_sample():
    stored = {type(event_in(row).fact) for sample in SAMPLES for row in sample.rows("verdicts")}
    assert stored == set(get_args(Fact | ControlFact)), "add a sample: see tests/stored/README.md"


@each_sample
@pytest.mark.parametrize("log", ["verdicts", "races"])
def test_every_stored_event_keeps_its_verdict(sample, log):
    documents, control = defaultdict(Document), Control()
    for row in sample.rows(log):
        if isinstance(event := event_in(row), Event):
            place = row["partition"], stream_of(event)
            state, verdict = documents[place], _ = fold(documents[place], event)
        else:
            state, verdict = control, _ = fold_control(control, event)
        assert (state.records, verdict) == (row["number"], row["verdict"]), event
    assert documents


@each_sample
def test_every_stored_record_is_read_whole_and_would_be_written_so_that_its_release_can_read_it(sample):
    kinds = {"events": Event, "control": ControlEvent, "render": Task, "submissions.acme": Submission}
    for tenant in TENANTS:
        kinds |= {f"promoted.{tenant}": Promotion, f"outcomes.{tenant}": Outcome}
    for topic, kind in kinds.items():
        records = sample.records(topic)
        assert records and [codec.encode(codec.decode(record, kind)) for record in records] == records, topic


@each_sample
def test_every_stored_profile_and_policy_keeps_its_values(sample):
    facts = (codec.decode(record, ControlEvent).fact for record in sample.records("control"))
    for defined in [fact for fact in facts if hasattr(fact, "definition")]:
        kind = Profile if defined.what is Definable.PROFILE else Policy
        stored, read = (msgspec.json.decode(defined.definition, type=into) for into in (dict, kind))
        assert as_far_as(stored, msgspec.to_builtins(read)) == stored


@each_sample
@pytest.mark.parametrize("home", ["home", "deployed"])
def test_stored_settings_keep_their_values(sample, home):
    written = tomllib.loads((sample.path / home / "scanledger.toml").read_text())
    assert as_far_as(written, msgspec.to_builtins(load_settings(sample.path / home))) == written


@each_sample
def test_a_clients_stored_settings_keep_their_values(sample):
    stored, read = sample.json("client"), msgspec.to_builtins(read_settings(sample.path / "client.json"))
    for_people = {"principal", "scopes", "profiles"}
    assert as_far_as(stored, read) == {key: value for key, value in stored.items() if key not in for_people}


@each_sample
def test_the_local_stack_finds_its_ports_and_passwords(sample):
    stored, found = sample.json("home/services"), stack.services(sample.path / "home")
    ports, passwords = stored["ports"], stored["passwords"]
    assert (found.kafka.password, found.s3.secret_key) == (passwords["kafka"], passwords["s3"])
    assert (found.api_port, found.s3.access_key) == (ports["api"], passwords["s3_user"])
    assert f":{passwords['postgres']}@127.0.0.1:{ports['postgres']}/" in found.postgres.url


@each_sample
def test_stored_exports_and_receipts_still_verify(sample):
    whole = verify(sample.path / "export", key_of(sample))
    assert (whole.breaches, whole.records) == ((), len(sample.rows("verdicts")))
    assert verify(sample.path / "limited-export", key_of(sample), tenant="acme", document="held").ok
    proven = check_receipt(msgspec.convert(sample.json("receipt"), Receipt), key_of(sample))
    assert proven.output_sha256 == sample.answers()["said"][f"/v1/jobs/{proven.job}"]["output_sha256"]


def test_a_sample_is_never_rewritten():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_stored_sample.py"))
    with pytest.raises(SystemExit, match="never rewritten"):
        script["main"](SAMPLES[0].path)
