"""The fold of the `control` log."""

from typing import assert_never

import msgspec
from msgspec.structs import replace

from scanledger.schemas import control
from scanledger.schemas.base import Value
from scanledger.schemas.control import ControlEvent, Definable
from scanledger.schemas.fold.verdicts import Ignored, Verdict, require
from scanledger.schemas.policy import Policy, Retention
from scanledger.schemas.profile import Profile


class Skipped(Value, frozen=True):
    count: int = 0
    last_offset: int = -1


class Control(Value, frozen=True):
    tenants: dict[str, control.TenantAdded] = {}
    grants: dict[str, control.Granted] = {}
    """By the digest of the token."""
    definitions: dict[str, tuple[str, ...]] = {}
    """Every version of each profile and policy, oldest first."""
    skipped: dict[str, Skipped] = {}
    """By topic and partition."""
    paused: frozenset[str] = frozenset()
    seen: frozenset[str] = frozenset()
    records: int = 0
    restored: control.Restored | None = None
    """The last restore."""
    closed: bool = False
    """It has not been reconciled with the store."""
    spared: frozenset[str] = frozenset()

    def versions(self, what: Definable, name: str) -> tuple[str, ...]:
        return self.definitions.get(f"{what}/{name}", ())

    def names(self, what: Definable) -> list[str]:
        return sorted(key.removeprefix(f"{what}/") for key in self.definitions if key.startswith(f"{what}/"))

    def profile(self, name: str, version: int) -> Profile:
        return msgspec.json.decode(self.versions(Definable.PROFILE, name)[version - 1], type=Profile)

    def retention(self, name: str) -> Retention | None:
        """The newest version of a policy."""
        versions = self.versions(Definable.POLICY, name)
        return (
            Retention(name, len(versions), msgspec.json.decode(versions[-1], type=Policy))
            if versions
            else None
        )

    def grant_of(self, principal: str) -> control.Granted | None:
        return next((grant for grant in self.grants.values() if grant.principal == principal), None)


def fold_control(state: Control, event: ControlEvent) -> tuple[Control, Verdict]:
    verdict, seen = Verdict.APPLIED, state.seen
    try:
        require(event.id not in seen, Verdict.RESENT)
        # Anyone with an input topic can cause these, and their offsets already tell a repeat.
        if not isinstance(event.fact, control.RecordSkipped):
            seen = seen | {event.id}
        state = _applied(state, event.fact)
    except Ignored as ignored:
        verdict = ignored.verdict
    return replace(state, seen=seen, records=state.records + 1), verdict


def _applied(state: Control, fact: control.ControlFact) -> Control:
    match fact:
        case control.TenantAdded():
            require(fact.tenant not in state.tenants, Verdict.DUPLICATE)
            return replace(state, tenants=state.tenants | {fact.tenant: fact})
        case control.TenantRegionsChanged():
            require(fact.tenant in state.tenants, Verdict.UNKNOWN)
            tenant = replace(state.tenants[fact.tenant], regions=fact.regions)
            return replace(state, tenants=state.tenants | {fact.tenant: tenant})
        case control.TenantPaused():
            require(fact.tenant in state.tenants, Verdict.UNKNOWN)
            require(fact.paused != (fact.tenant in state.paused), Verdict.DUPLICATE)
            return replace(state, paused=state.paused ^ {fact.tenant})
        case control.Granted():
            require(fact.tenant is None or fact.tenant in state.tenants, Verdict.UNKNOWN)
            require(not state.grant_of(fact.principal), Verdict.DUPLICATE)
            return replace(state, grants=state.grants | {fact.token_sha256: fact})
        case control.Revoked():
            require(state.grant_of(fact.principal), Verdict.UNKNOWN)
            return replace(
                state, grants={k: g for k, g in state.grants.items() if g.principal != fact.principal}
            )
        case control.Defined():
            versions = state.versions(fact.what, fact.name)
            require(versions[-1:] != (fact.definition,), Verdict.DUPLICATE)
            defined = {f"{fact.what}/{fact.name}": (*versions, fact.definition)}
            return replace(state, definitions=state.definitions | defined)
        case control.MasterKeyRotated() | control.SigningKeyRotated() | control.InboxSwept():
            return state
        case control.Restored():
            return replace(state, restored=fact, closed=True)
        case control.Spared():
            return replace(state, spared=state.spared.union(fact.uploads))
        case control.Reconciled():
            require(state.restored and state.restored.origin == fact.origin, Verdict.UNKNOWN)
            require(state.closed, Verdict.DUPLICATE)
            return replace(state, closed=False)
        case control.RecordSkipped():
            place = f"{fact.topic}/{fact.partition}"
            before = state.skipped.get(place, Skipped())
            require(fact.offset > before.last_offset, Verdict.DUPLICATE)
            return replace(state, skipped=state.skipped | {place: Skipped(before.count + 1, fact.offset)})
        case _:
            assert_never(fact)
