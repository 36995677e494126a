"""Start, stop and ask after a home's supervisor, from any process."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from scanledger import files
from scanledger.stack import logs, marks
from scanledger.stack.errors import StackError
from scanledger.stack.home import Home, Listener, LocalServices, Plan

PROGRAMS = ("java", "kafka", "postgresql", "minio")
RESERVED = {"supervisor", "prepare", "kafka", "postgres", "s3"}
RECOVERY_SECONDS = 90
STOP_SECONDS = 30


def start(
    home: Path,
    *,
    detach: bool = True,
    parts: Mapping[str, Sequence[str]] = {},
    prepare: Sequence[str] | None = None,
    api: Listener | None = None,
    on_ready: Callable[[LocalServices], None] | None = None,
) -> LocalServices:
    """Start the services, run `prepare` to its end, then start and supervise `parts`.

    Without `detach`, stay until Ctrl-C, SIGTERM or `stop`. A stack that is already up is left as it is.
    """
    if clash := RESERVED & parts.keys():
        raise StackError(f"The stack keeps these names for itself: {', '.join(sorted(clash))}.")
    commands = {name: list(argv) for name, argv in parts.items()}
    plan = Plan({}, commands, list(prepare or []), None if detach else os.getpid(), api or Listener())
    place = Home(home)
    with _explained(place):
        launched = not running(home) and _bring_up(place, plan)
        found = services(home)
    if found is None:
        raise StackError(f"{place.access_file} is missing, and with it the passwords to {place.data}.")
    if launched and not detach:
        _attend(place, lambda: on_ready and on_ready(found))
    elif on_ready:
        on_ready(found)
    return found


def stop(home: Path) -> None:
    """End every process of this home, also those that a killed supervisor left."""
    place = Home(home)
    with _explained(place):
        if not place.run.is_dir():
            marks.sweep(marks.of_home(place.path))
            return
        _ask_to_stop(place)  # before the lock, which a start that is under way holds
        with files.locked(place.control_lock):
            _take_down(place)


def running(home: Path) -> bool:
    """Whether every part is alive and has been ready since it last started."""
    place = Home(home)
    report = place.report()
    if report is None or report.waiting_for or report.stopping:
        return False
    return report.pids == _living(place, report.pids)


def services(home: Path) -> LocalServices | None:
    """The addresses and credentials made for this home, whether or not it is running."""
    access = Home(home).access()
    return access.services() if access else None


def pids(home: Path) -> dict[str, int]:
    """The process id of the supervisor and of each part that is alive."""
    place = Home(home)
    report = place.report()
    return _living(place, report.pids) if report else {}


def _living(home: Home, known: dict[str, int]) -> dict[str, int]:
    return {name: pid for name, pid in known.items() if marks.is_alive(pid, marks.of_part(home.path, name))}


@contextmanager
def _explained(home: Home) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StackError(f"Could not use {home.path} for the local stack: {error}") from error


def _bring_up(home: Home, plan: Plan) -> bool:
    """True if this call started the supervisor."""
    from scanledger.stack import programs

    home.create()
    with files.locked(home.control_lock):
        if _recovers(home):
            return False
        installed = {name: str(programs.ensure(name)) for name in PROGRAMS}
        try:
            _until_ready(home, _launch(home, msgspec.structs.replace(plan, programs=installed)))
        except BaseException:
            _take_down(home)
            raise
    return True


def _recovers(home: Home) -> bool:
    """Wait for a supervisor that is already there to have everything ready, or to go."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while files.is_locked(home.supervisor_lock):
        if running(home.path):
            return True
        if time.monotonic() > deadline:
            report = home.report()
            name = report.waiting_for[0] if report and report.waiting_for else "supervisor"
            raise StackError(f"The stack is up, but {name} does not become ready. See {home.log(name)}")
        time.sleep(0.05)
    return False


def _launch(home: Home, plan: Plan) -> subprocess.Popen[bytes]:
    marks.sweep(marks.of_home(home.path))
    home.report_file.unlink(missing_ok=True)
    orders = msgspec.json.encode((plan, home.renew_access()))
    with files.locked(home.supervisor_lock) as lock, logs.append_to(home.log("supervisor")) as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "scanledger.stack.supervisor", home.path],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            umask=0o077,
            start_new_session=True,
            preexec_fn=marks.marker(marks.of_part(home.path, "supervisor")),
        )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would end as a zombie
    assert process.stdin
    with process.stdin:
        process.stdin.write(orders)
    return process


def _until_ready(home: Home, supervisor: subprocess.Popen[bytes]) -> None:
    while not running(home.path):
        if supervisor.returncode is not None:
            raise _last_words(home)
        time.sleep(0.03)


def _last_words(home: Home) -> StackError:
    report = home.report()
    unexplained = f"The stack's supervisor was ended. See {home.log('supervisor')}"
    return StackError(report.error if report and report.error else unexplained)


def _attend(home: Home, announce: Callable[[], object]) -> None:
    supervisor = pids(home.path).get("supervisor")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        announce()
        while pids(home.path).get("supervisor", 0) == supervisor:
            time.sleep(0.5)
        report = home.report()
        if report and report.pids["supervisor"] == supervisor and (report.error or not report.stopping):
            raise _last_words(home)
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGTERM, previous)
        if pids(home.path).get("supervisor") in (None, supervisor):  # not one that was started since
            stop(home.path)


def _ask_to_stop(home: Home) -> None:
    for pid in marks.find(marks.of_part(home.path, "supervisor")):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


def _take_down(home: Home) -> None:
    _ask_to_stop(home)
    deadline = time.monotonic() + STOP_SECONDS
    while files.is_locked(home.supervisor_lock) and time.monotonic() < deadline:
        time.sleep(0.02)
    marks.sweep(marks.of_home(home.path))
