import io

import avro.io
import avro.schema
import msgspec
import pytest
from unit.history import History

from scanledger.schemas import codec
from scanledger.schemas.events import Event
from scanledger.schemas.fold.records import read_record
from scanledger.schemas.identity import Identity, partition_of
from scanledger.schemas.messages import Task

LOG = History().archive(parts=2).log


def test_the_job_id_is_the_published_vector():
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    identity = Identity("acme", "claim-1042", 1, "eu", "default", "keep", empty)
    assert identity.job == "36755e9e8dd3adf2830e30c1689ca7e6714f6395f5632eb1e0771a617c3dca8b"


def test_apaches_own_library_reads_the_single_object_encoding():
    text = msgspec.json.encode(codec.versions(Event)[-1]).decode()
    schema = avro.schema.parse(text)
    # The specification leaves logical types out of the canonical form, and this library does not.
    bare = avro.schema.parse(text.replace('{"type":"long","logicalType":"timestamp-micros"}', '"long"'))
    for event in LOG:
        data = codec.encode(event)
        assert data[:10] == b"\xc3\x01" + bare.fingerprint("CRC-64-AVRO")
        read = avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(io.BytesIO(data[10:])))
        assert (read["id"], read["time"], read["job"]) == (event.id, event.time, event.job)


def test_one_type_is_never_taken_for_another():
    with pytest.raises(codec.Undecodable):
        codec.decode(codec.encode(Task("job", "render", 1)), Event)


def test_a_record_under_newer_rules_or_in_the_wrong_partition_cannot_be_judged():
    stream, _ = read_record(codec.encode(LOG[0]), 0, 1)
    with pytest.raises(codec.Undecodable, match="partition"):
        read_record(codec.encode(LOG[0]), 1 - partition_of(stream, 2), 2)
    with pytest.raises(codec.Undecodable, match="upgrade"):
        read_record(codec.encode(msgspec.structs.replace(LOG[0], rules=2)), 0, 1)
