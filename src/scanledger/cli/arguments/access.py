"""Commands on tenants and principals."""

from scanledger.cli.arguments.common import Commands, command, group, tenant_option


def add(commands: Commands) -> None:
    tenants = group(commands, "tenant", "add or list tenants")
    adding = command(
        tenants, "add", "access:add_tenant", "add a tenant, or change the regions that it permits"
    )
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("--regions", metavar="R", nargs="*", help="default: anywhere")
    command(tenants, "list", "access:tenants", "list tenants")

    principals = group(commands, "principal", "issue, revoke or list credentials")
    issue = command(principals, "issue", "access:issue", "issue a principal's token")
    issue.add_argument("name", metavar="NAME")
    issue.add_argument(
        "--scopes",
        metavar="SCOPE",
        nargs="+",
        required=True,
        help="submit, observe, retrieve, retrieve-source, review, hold, erase, audit, admin",
    )
    tenant_option(issue)
    command(principals, "revoke", "access:revoke", "end a principal's grant", json=False).add_argument(
        "name", metavar="NAME"
    )
    command(principals, "list", "access:principals", "list who can do what")
