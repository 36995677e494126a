"""Commands that run the system."""

from functools import partial

from scanledger.cli.arguments.common import Commands, command

STAGES = (
    "project",
    "dispatch",
    "publish",
    "seal",
    "index",
    "admit",
    "validate",
    "render",
    "promote",
    "dispose",
)


def add(commands: Commands) -> None:
    local = partial(command, commands, remote=False)
    up = local("up", "local:up", "start the local stack, installing it first if need be")
    up.add_argument("--detach", "-d", action="store_true", help="leave it running in the background")
    local("down", "local:down", "stop the local stack", json=False)
    local("replay", "operate:replay", "rebuild the read models from the log")
    local("setup", "operate:setup", "make topics, buckets and keys on existing services", json=False)
    local("api", "operate:api", "run the HTTP API", json=False)
    worker = local("worker", "operate:worker", "run stages of the pipeline", json=False)
    worker.add_argument("stages", metavar="STAGE", nargs="+", choices=STAGES, help=", ".join(STAGES))
    worker.add_argument(
        "--health-port", type=int, metavar="N", help="answer `scanledger probe --port N` on loopback"
    )
