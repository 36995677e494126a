"""Verifies an export, with nothing but its folder and a public key."""

import gc
import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from scanledger.files import sha256_of
from scanledger.ledger.audit import folder as names
from scanledger.ledger.audit.checkpoints import Checkpoint, leaf_of, name_of, open_signed
from scanledger.ledger.audit.comparing import first_miss, pinpoint
from scanledger.ledger.audit.folder import ARTIFACTS, Folder, leaves_file
from scanledger.ledger.audit.merkle import is_included
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.ledger.audit.replayer import Replayer
from scanledger.schemas.audit import Breach, Manifest, Verification
from scanledger.services import SetupError

_WORTH_PROCESSES = 20_000
_MOST_PROCESSES = 4  # each takes some 60 MB


class _Result(NamedTuple):
    breach: Breach | None
    records: int
    digests: dict[str, dict[str, str | None]]


@dataclass
class _Partition:
    folder: Folder
    manifest: Manifest
    checkpoints: list[Checkpoint]
    """The export's own comes last."""
    jobs: frozenset[str]
    number: int
    records: int = 0
    misjudged: Breach | None = None

    def verify(self) -> _Result:
        with tempfile.TemporaryFile() as scratch:
            replayer = Replayer(
                self.number, self.checkpoints[-1].partitions, self.manifest, self.jobs, scratch
            )
            try:
                breach = self._limited(replayer) if self.manifest.tenant else self._whole(replayer)
            except Unproven as error:
                breach = Breach("unreadable", str(error), name_of(self.number), self.records)
        return _Result(breach, self.records, replayer.digests)

    def _whole(self, replayer: Replayer) -> Breach | None:
        leaves, name = self._replayed(replayer), name_of(self.number)
        miss = first_miss(self.number, leaves, self.checkpoints)
        if not miss and next(leaves, None):
            miss = Breach("inserted", "It lies beyond the last checkpoint.", name, self.records - 1)
        if miss:
            listed = lambda: self.folder.leaves(self.number)  # noqa: E731
            return pinpoint(self.number, self._leaves, listed, self.checkpoints[-1]) or miss
        return self.misjudged

    def _replayed(self, replayer: Replayer) -> Iterator[bytes]:
        """Broken seals explain whatever else is wrong, so other faults only wait in `misjudged`."""
        listed = self.folder.leaves(self.number)
        for entry in self.folder.entries(self.number):
            leaf = leaf_of(entry.number, entry.verdict, entry.record)
            if not self.misjudged:
                if entry.ordinal != self.records or entry.proof:
                    self.misjudged = self._changed("Its ordinal or proof is not as exported.")
                elif leaf != next(listed, None):
                    self.misjudged = self._changed(f"Its hash in {leaves_file(self.number)} is wrong.")
                else:
                    self.misjudged = replayer.judge(entry)
            self.records += 1
            yield leaf
        if not self.misjudged and next(listed, None):
            self.misjudged = self._changed(f"{leaves_file(self.number)} has hashes of no record.")

    def _changed(self, detail: str) -> Breach:
        return Breach("changed", detail, name_of(self.number), self.records)

    def _leaves(self) -> Iterator[bytes]:
        return (leaf_of(e.number, e.verdict, e.record) for e in self.folder.entries(self.number))

    def _limited(self, replayer: Replayer) -> Breach | None:
        head, last = self.checkpoints[-1].heads[self.number], -1
        for entry in self.folder.entries(self.number):
            if not is_included(
                leaf_of(entry.number, entry.verdict, entry.record), entry.ordinal, *head, entry.proof
            ):
                return replayer.breach("changed", "It is not the record that was sealed here.", entry)
            if entry.ordinal <= last:
                return replayer.breach("moved", f"It comes after record {last}.", entry)
            self.misjudged = self.misjudged or replayer.judge(entry)
            last, self.records = entry.ordinal, self.records + 1
        return self.misjudged


def verify(
    path: Path,
    key: PublicKey,
    earlier: Sequence[str] = (),
    *,
    tenant: str | None = None,
    document: str | None = None,
) -> Verification:
    """`earlier` are checkpoints that the caller kept. `tenant` and `document` are the limit it expects."""
    folder = Folder(path)
    try:
        manifest = folder.manifest()
        checkpoint, keys = open_signed(manifest, key)
        _require_expected(manifest, tenant, document)
        if manifest.tenant and earlier:
            raise SetupError(
                "--since needs a whole export. Use `audit checkpoint --since` beside a limited one."
            )
        notes = [] if manifest.tenant else [*earlier, *folder.checkpoints()]
        checkpoints = [*opened(notes, keys, checkpoint), checkpoint]
    except Unproven as error:
        return Verification(False, (Breach("unproven", str(error)),))
    jobs = frozenset(job.name for job in (path / ARTIFACTS).glob("*"))
    results = _each([_Partition(folder, manifest, checkpoints, jobs, number) for number in checkpoint.heads])
    records, breaches = sum(result.records for result in results), [r.breach for r in results if r.breach]
    if not breaches and records != manifest.records:
        breaches.append(
            Breach("removed", f"{manifest.records} records were exported, and {records} are here.")
        )
    # Only a limited export has artifacts, and after a breach the fold knows too few jobs to judge them.
    files = folder.files() - _trail_files(manifest, checkpoint)
    if breaches and manifest.tenant:
        files = {name for name in files if not name.startswith(f"{ARTIFACTS}/")}
    found = _artifacts(path, files, _digests(results) if manifest.tenant else {})
    result = verification(checkpoint, breaches + found.breaches, records)
    return replace(result, limited_to=_limit_of(manifest), artifacts=found.matched, unchecked=found.unchecked)


def _require_expected(manifest: Manifest, tenant: str | None, document: str | None) -> None:
    """The limit is not signed, and under one, records can be left out unnoticed."""
    named = tenant or (manifest.tenant if document else None)
    if manifest.tenant and (manifest.tenant, manifest.document) != (named, document):
        raise Unproven(
            f"The export is limited to {_limit_of(manifest)}, so it may leave records out. "
            "If that is what you asked for, say so with --tenant and --document."
        )


def _trail_files(manifest: Manifest, checkpoint: Checkpoint) -> set[str]:
    witnesses = () if manifest.tenant else (names.CHECKPOINTS, *map(leaves_file, checkpoint.heads))
    return {names.MANIFEST, names.CHECKPOINT_COPY, *map(names.records_file, checkpoint.heads), *witnesses}


def opened(notes: Sequence[str], keys: Sequence[PublicKey], last: Checkpoint) -> list[Checkpoint]:
    checkpoints = [Checkpoint.open(note, keys) for note in notes]
    if any(checkpoint.partitions != last.partitions for checkpoint in checkpoints):
        raise Unproven("An earlier checkpoint is of a log with other partitions.")
    return checkpoints


def verification(checkpoint: Checkpoint, breaches: list[Breach], records: int) -> Verification:
    origin, time, cites, _ = checkpoint
    return Verification(not breaches, tuple(breaches), records, origin, time, cites)


def _each(partitions: list[_Partition]) -> list[_Result]:
    processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    if processes == 1 or partitions[0].manifest.records < _WORTH_PROCESSES:
        return [partition.verify() for partition in partitions]
    # The fold makes no cycles, so the collector would only cost time.
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), gc.disable) as pool:
        return list(pool.map(_Partition.verify, partitions))


def _digests(results: list[_Result]) -> dict[str, str | None]:
    """For each file that the log allows. None: it cannot be checked. Empty: the job has no such file."""
    return {
        f"{ARTIFACTS}/{job}/{name}": (kinds[kind] or "") if kind in kinds else None
        for result in results
        for job, kinds in result.digests.items()
        for kind, name in names.ARTIFACT_FILES.items()
    }


class _Files(NamedTuple):
    breaches: list[Breach]
    matched: int
    unchecked: int


def _artifacts(path: Path, files: set[str], digests: dict[str, str | None]) -> _Files:
    extra = [
        Breach("inserted", f"{name} is no part of this export.") for name in sorted(files - digests.keys())
    ]
    checked = sorted(name for name in files if digests.get(name) is not None)
    wrong = [
        Breach("artifact", f"{name} does not have the digest that is on the log.")
        for name in checked
        if not (path / name).is_file() or sha256_of(path / name) != digests[name]
    ]
    return _Files(extra + wrong, len(checked) - len(wrong), len(files) - len(extra) - len(checked))


def _limit_of(manifest: Manifest) -> str | None:
    if not manifest.tenant:
        return None
    named = (
        f"document {manifest.tenant}/{manifest.document}"
        if manifest.document
        else f"tenant {manifest.tenant}"
    )
    return f"{named}, profiles {', '.join(manifest.profiles)}" if manifest.profiles else named
