"""Ctrl-C, SIGTERM, and a hang-up, which counts as SIGTERM."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


class Terminated(SystemExit):
    """Ours, unlike the exit that a simulator may call."""


def exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else Terminated(128 + number)


class Signals:
    """Once `deferred`, a signal is only noted, so that the run can save. A second Ctrl-C is not."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.deferred = False
        self._interrupts = 0

    def _handle(self, number: int, frame: Any) -> None:
        number = signal.SIGTERM if number == signal.SIGHUP else number
        self._interrupts += number == signal.SIGINT
        if not self.deferred or self._interrupts > 1:
            raise exception_for(number)
        self.received = self.received or number

    @contextlib.contextmanager
    def installed(self) -> Iterator["Signals"]:
        main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM] if main else []
        if main and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield self
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
