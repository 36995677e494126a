"""Tenants and principals."""

from argparse import Namespace
from urllib.parse import quote

from scanledger.cli.connect import checked, connect
from scanledger.cli.output import print_facts, print_json, print_table
from scanledger.home import Home
from scanledger.schemas.identity import NAME_PATTERN
from scanledger.schemas.views import Principal, Tenant


def add_tenant(arguments: Namespace) -> None:
    name = checked("tenant name", arguments.name, NAME_PATTERN)
    added = connect(Home.load()).call(
        "PUT", f"/v1/tenants/{name}", Tenant, body={"regions": arguments.regions}
    )
    return print_json(added) if arguments.json else _print_tenants([added])


def tenants(arguments: Namespace) -> None:
    found = connect(Home.load()).call("GET", "/v1/tenants", list[Tenant])
    return print_json(found) if arguments.json else _print_tenants(found)


def issue(arguments: Namespace) -> None:
    client = connect(Home.load(), arguments.tenant)
    body = {
        "tenant": client.tenant,
        "scopes": [scope for given in arguments.scopes for scope in given.split(",")],
    }
    issued = client.call("POST", _path(arguments), Principal, body=body)
    if arguments.json:
        return print_json(issued)
    return print_facts({"tenant": issued.tenant, "scopes": " ".join(issued.scopes), "token": issued.token})


def revoke(arguments: Namespace) -> None:
    connect(Home.load()).call("DELETE", _path(arguments), type(None))


def principals(arguments: Namespace) -> None:
    found = connect(Home.load()).call("GET", "/v1/principals", list[Principal])
    rows = ((one.principal, one.tenant or "(all)", " ".join(one.scopes)) for one in found)
    return print_json(found) if arguments.json else print_table(rows, ("PRINCIPAL", "TENANT", "SCOPES"))


def _path(arguments: Namespace) -> str:
    return f"/v1/principals/{quote(arguments.name, safe='')}"


def _print_tenants(found: list[Tenant]) -> None:
    print_table(((one.tenant, " ".join(one.regions) or "anywhere") for one in found), ("TENANT", "REGIONS"))
