"""Ends an actor's process when a simulator inside it hangs, so that the actor can be replaced."""

import contextlib
import faulthandler
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from r2d2.config.environment import EnvSettings

_TICK_SECONDS = 0.5
_pulses: list[dict[str, Any]] = []  # Each thread's attributes.


class Pulse(threading.local):
    """What the simulators of a thread are doing. `beats` rises with each call to one."""

    def __init__(self) -> None:
        self.beats = 0
        self.doing: str | None = None  # "start", "reset" or "step".
        _pulses.append(vars(self))

    @contextlib.contextmanager
    def during(self, doing: str | None) -> Iterator[None]:
        before = self.doing
        self.beats += 1
        self.doing = doing
        try:
            yield
        finally:
            self.beats += 1
            self.doing = before


pulse = Pulse()


def timeouts(settings: EnvSettings) -> dict[str | None, float | None]:
    return {
        "start": settings.start_timeout,
        "reset": settings.reset_timeout,
        "step": settings.step_timeout,
        None: None,
    }


def overdue(doing: str | None, seconds: float | None) -> str:
    return f"The simulator's {doing} took over {seconds:g} s (env.{doing}_timeout)."


def watch(settings: EnvSettings, notes: int) -> None:
    """`notes` is the file descriptor that is told where it hung."""
    threading.Thread(target=_watch, args=[settings, notes], name="watchdog", daemon=True).start()


def _watch(settings: EnvSettings, notes: int) -> None:
    limits = timeouts(settings)
    given = list(filter(None, limits.values()))
    seen: dict[int, tuple[int, float]] = {}  # Each thread's beats, and since when.
    while True:
        if len(given) == 3:  # Native code that hangs with the GIL stops this thread too.
            faulthandler.dump_traceback_later(max(given) + 30, exit=True, file=notes)
        for thread, own in enumerate(_pulses):
            doing = own["doing"]
            (beats, since) = seen.get(thread, (-1, 0.0))
            if own["beats"] != beats:
                seen[thread] = own["beats"], time.monotonic()
            elif (limit := limits[doing]) and time.monotonic() - since > limit:
                faulthandler.dump_traceback(notes)
                os.write(notes, f"{overdue(doing, limit)}\n".encode())
                os._exit(1)
        time.sleep(_TICK_SECONDS)
