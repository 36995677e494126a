"""Starting and stopping the local stack."""

import sys
from argparse import Namespace
from collections.abc import Callable

from scanledger import stack
from scanledger.cli.output import print_facts, print_json, remark
from scanledger.home import Home
from scanledger.services import SetupError

_COMMAND = [sys.executable, "-P", "-m", "scanledger"]
_PARTS = {
    "api": [*_COMMAND, "api"],
    "core": [*_COMMAND, "worker", "project", "dispatch", "publish", "seal", "index"],
    "worker": [*_COMMAND, "worker", "admit", "validate", "render", "promote", "dispose"],
}


def start(home: Home, *, detach: bool = True, on_ready: Callable[[], None] = lambda: None) -> None:
    if not stack.running(home.path):
        from scanledger.runtime.tools import prepare_tools

        remark(f"Starting the local stack in {home.path}")
        prepare_tools(home.settings)  # here, where its progress can be seen
    stack.start(
        home.path,
        detach=detach,
        parts=_PARTS,
        prepare=[*_COMMAND, "setup"],
        api=home.listener,
        on_ready=lambda _: on_ready(),
    )


def up(arguments: Namespace) -> None:
    home = Home.create()
    if not home.settings.local:
        raise SetupError(
            "The settings name external services. Run `scanledger setup`, `api` and `worker` instead."
        )

    def announce() -> None:
        site = home.site()
        facts = {
            "api": home.api_url,
            "kafka": site.kafka.servers,
            "region": site.region,
            "home": str(home.path),
        }
        (print_json if arguments.json else print_facts)({**facts, "token_file": str(home.token_file)})
        sys.stdout.flush()
        remark("Stop it with `scanledger down`." if arguments.detach else "Stop it with Ctrl-C.")

    if stack.running(home.path):
        remark("It is running already. For new settings or a new release, run `scanledger down` first.")
    start(home, detach=arguments.detach, on_ready=announce)


def down(_: Namespace) -> None:
    from scanledger.settings import home_folder

    stack.stop(home_folder())  # without reading the settings, which may be what is wrong
