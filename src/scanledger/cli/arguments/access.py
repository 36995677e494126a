"""Commands on tenants and principals."""

from scanledger.cli.arguments.common import Commands, command, group, tenant_option


def add(commands: Commands) -> None:
    tenants = group(commands, "tenant", "add, pause or list tenants")
    adding = command(
        tenants, "add", "access:add_tenant", "add a tenant, or change the regions that it permits"
    )
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("--regions", metavar="R", nargs="*", help="default: anywhere")
    for name, text in (("pause", "stop a tenant's intake and processing"), ("resume", "end a pause")):
        command(tenants, name, f"access:{name}", text).add_argument("name", metavar="NAME")
    command(tenants, "list", "access:tenants", "list tenants")

    principals = group(commands, "principal", "issue, revoke or list credentials")
    issue = command(principals, "issue", "access:issue", "issue a token, and Kafka and S3 credentials")
    issue.add_argument("name", metavar="NAME")
    issue.add_argument(
        "--scopes",
        metavar="SCOPE",
        nargs="+",
        required=True,
        help="submit, observe, retrieve, retrieve-source, review, hold, erase, audit, admin",
    )
    issue.add_argument(
        "--profiles", metavar="P", nargs="+", default=[], help="limit it to their jobs, and so to a token"
    )
    issue.add_argument("--token-only", action="store_true", help="make no Kafka or S3 user")
    tenant_option(issue)
    issue.add_argument(
        "--all-tenants", action="store_true", help="a token for the whole plane; operators only"
    )
    command(
        principals, "revoke", "access:revoke", "end a token and its credentials", json=False
    ).add_argument("name", metavar="NAME")
    command(principals, "list", "access:principals", "list who can do what")
