"""A program that the harness starts, and can kill, freeze and start again."""

import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import psutil
from e2e.harness import eventually


class Process:
    def __init__(self, name, argv, env, folder, ready=lambda: True):
        self.name, self.argv, self.env, self.folder, self.ready = name, argv, env, folder, ready
        self.log = folder / f"{name}.log"
        self.claimed = threading.RLock()
        """Held by whichever fault is using it."""
        self._running, self._log_start = None, 0

    @property
    def pid(self):
        return self._running and self._running.pid

    @property
    def crashed(self):
        """Whether it has ended without being asked to."""
        running = self._running
        return running is not None and running.poll() is not None

    @property
    def last_words(self):
        return f"{self.name} ended with status {self._running.returncode}: {self.said()[-300:]}"

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._running = subprocess.Popen(
                self.argv, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        return self

    def said(self):
        """Since its last start."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def until_ready(self):
        eventually(lambda: self.crashed or self.ready(), 180)

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if pid := self.pid:
                return [head := psutil.Process(pid), *head.children(recursive=True)]
        return []

    def kill(self):
        """As a machine that loses power: the children go in the same instant."""
        family = self.family()
        _signal(family, signal.SIGSTOP)
        _signal(family + self.family(), signal.SIGKILL)
        if running := self._running:
            self._running = None
            running.wait()
        eventually(lambda: not any(map(_lingers, family)))

    def stop(self, number=signal.SIGTERM):
        """Asks first, as a deployment does. False if it had to be killed."""
        running = self._running
        running.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            running.wait(30)
        obeyed = running.poll() is not None
        self.kill()
        return obeyed

    @contextmanager
    def frozen(self):
        _signal(family := self.family(), signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def resident(self):
        """The bytes of its largest process."""
        sizes = [0]
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                sizes.append(member.memory_info().rss)
        return max(sizes)


def _signal(family, number):
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(number)


def _lingers(member):
    with suppress(psutil.NoSuchProcess):
        return member.is_running() and (member.status() != psutil.STATUS_ZOMBIE or member.num_threads() > 1)
    return False
