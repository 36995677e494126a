"""Commands that say how the system is doing."""

from scanledger.cli.arguments.common import Commands, command


def add(commands: Commands) -> None:
    stats = command(commands, "stats", "stats:stats", "show p50, p95 and p99 by stage, and the present lag")
    stats.add_argument("--since", default="1h", help="such as 15m, 6h, 7d or 2030-01-31T09:00Z; default: 1h")
    stats.add_argument("--tenant", metavar="T", help="default: all that the token can see")
    stats.add_argument("--bulk", action="store_true", help="the bulk lane, in place of the standard one")
    command(
        commands,
        "doctor",
        "doctor:doctor",
        "check this home and its services, and say what to fix",
        remote=False,
    )
    probe = command(
        commands,
        "probe",
        "doctor:probe",
        "exit 0 if this machine's API, or a worker, lives",
        json=False,
        remote=False,
    )
    probe.add_argument("--port", type=int, metavar="N", help="a worker's --health-port; default: the API")
