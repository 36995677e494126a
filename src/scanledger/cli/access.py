"""Tenants and principals."""

import re
from argparse import Namespace

import msgspec

from scanledger.cli.connect import checked, connect
from scanledger.cli.output import keep_private, print_facts, print_json, print_table, remark
from scanledger.client_settings import Issued, Unfinished
from scanledger.home import Home
from scanledger.schemas.identity import NAME_PATTERN, PRINCIPAL_PATTERN
from scanledger.schemas.views import Principal, Tenant
from scanledger.services import SetupError


def add_tenant(arguments: Namespace) -> None:
    _change_tenant(arguments, "PUT", body={"regions": arguments.regions and _listed(arguments.regions)})


def pause(arguments: Namespace) -> None:
    _change_tenant(arguments, "PUT", "/pause")


def resume(arguments: Namespace) -> None:
    _change_tenant(arguments, "DELETE", "/pause")


def tenants(arguments: Namespace) -> None:
    found = connect(Home.load()).call("GET", "/v1/tenants", list[Tenant])
    return print_json(found) if arguments.json else _print_tenants(found)


def issue(arguments: Namespace) -> None:
    client = connect(Home.load(), arguments.tenant)
    body = {
        "tenant": arguments.tenant if arguments.all_tenants else client.tenant,
        "all_tenants": arguments.all_tenants,
        "scopes": _listed(arguments.scopes),
        "profiles": _listed(arguments.profiles),
        "credentials": "token" if arguments.token_only else "all",
    }
    issued = msgspec.to_builtins(client.call("POST", _path(arguments), Issued, body=body))
    by_hand = issued.pop("by_hand")
    keep_private()
    print_json(issued) if arguments.json else print_facts(_flat(issued))
    if arguments.profiles and not arguments.token_only:
        remark("This grant has a token only: a tenant's topics and inbox cannot be limited by profile.")
    for step in by_hand:
        remark(step)


def revoke(arguments: Namespace) -> None:
    left: Unfinished | None = connect(Home.load()).call("DELETE", _path(arguments), Unfinished | None)  # type: ignore[arg-type]
    if left:
        remark("\n".join(["The token is revoked.", *left.by_hand]))


def principals(arguments: Namespace) -> None:
    found = connect(Home.load()).call("GET", "/v1/principals", list[Principal])
    heads = ("PRINCIPAL", "TENANT", "PROFILES", "THROUGH", "SCOPES")
    return print_json(found) if arguments.json else print_table(map(_row, found), heads)


def _row(one: Principal) -> tuple[str, ...]:
    profiles, through = " ".join(one.profiles) or "(all)", " ".join(("http", *one.direct))
    return one.principal, one.tenant or "(all)", profiles, through, " ".join(one.scopes)


def _flat(values: dict[str, object], prefix: str = "") -> dict[str, object]:
    facts: dict[str, object] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            facts |= _flat(value, f"{key}.")
        else:
            facts[prefix + key] = " ".join(value) if isinstance(value, tuple) else value
    return facts


def _listed(given: list[str]) -> list[str]:
    return [name for names in given for name in names.split(",")]


def _path(arguments: Namespace) -> str:
    if not re.fullmatch(PRINCIPAL_PATTERN, arguments.name):
        form = "1 to 128 letters, digits and . _ : @ -, starting with a letter or digit"
        raise SetupError(f"{arguments.name!r} is not a principal's name: that is {form}.")
    return f"/v1/principals/{arguments.name}"


def _change_tenant(arguments: Namespace, method: str, what: str = "", body: object = None) -> None:
    name = checked("tenant name", arguments.name, NAME_PATTERN)
    after = connect(Home.load()).call(method, f"/v1/tenants/{name}{what}", Tenant, body=body)
    return print_json(after) if arguments.json else _print_tenants([after])


def _print_tenants(found: list[Tenant]) -> None:
    rows = ((t.tenant, "paused" if t.paused else "running", " ".join(t.regions) or "anywhere") for t in found)
    print_table(rows, ("TENANT", "STATE", "REGIONS"))
