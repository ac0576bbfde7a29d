"""One simulator in this process, built anew when it raises."""

import contextlib
import os
import re
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.tasks import controls_at
from r2d2.config.variables import as_read
from r2d2.data.codec import BadValue
from r2d2.data.conventions import SIGNATURES
from r2d2.envs.failures import BackOff, Failure, GaveUp
from r2d2.envs.watchdog import pulse, timeouts
from r2d2.system import seeds
from r2d2.system.errors import InputError, SimulatorError
from r2d2.system.messages import say
from r2d2.system.signals import Terminated

PATIENCE_SECONDS = 5.0  # Before the user is told what the run waits for.
CRASHES = (Exception, SystemExit)
_WRONG_CALL = re.compile(r"\b(reset|step)\(\) (got an unexpected|takes|missing)")

Make = Callable[..., Any]  # Builds a simulator from the settings and its run-wide index.


class EpisodeSetup(NamedTuple):
    shares: Sequence[float] = ()  # Of the tasks. Empty follows their weights.
    options: dict[str, Any] | None = None  # For `reset`.

    @classmethod
    def first(cls, settings: EnvSettings) -> "EpisodeSetup":
        return cls(options=controls_at(settings.controls, 0))


class Begin(NamedTuple):
    """In place of an action, it asks for a new episode."""

    setup: EpisodeSetup
    seed: Any = None  # A number, or a list with one for each environment of a vector.

    def after_failure(self, seed: Any) -> "Begin":
        """`seed` is the latest that the simulator was given."""
        return Begin(self.setup, np.vectorize(seeds.derive)(seed, "restart").tolist())


class Began(NamedTuple):
    """The reply to a Begin, and to an action that crashed the simulator."""

    observation: Any
    info: dict[Any, Any]
    task: int


class Simulator:
    _all: ClassVar[weakref.WeakSet["Simulator"]] = weakref.WeakSet()

    def __init__(
        self, settings: EnvSettings, index: int, make: Make, is_replacement: bool = False
    ) -> None:
        """`is_replacement` says that the process before this one failed."""
        self.settings, self._index, self._make = settings, index, make
        self._back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self.env: Any = None
        self.is_replacement, self.failures = is_replacement, list[Failure]()
        self.peeked: tuple[Begin, Began] | None = None
        self._begin, self._seed, self._steps = Begin(EpisodeSetup.first(settings)), 0, 0
        self._folder = os.getcwd()
        self._all.add(self)

    def built(self) -> Any:
        while self.env is None:
            try:
                self._build()
            except CRASHES as error:
                self.discard(error)
        return self.env

    def advance(self, request: Any) -> Any:
        """What `step` gives for an action, or a Began."""
        pulse.beats += 1
        try:
            if type(request) is not Begin:
                self._steps += 1
                return self.env.step(request)
            peeked, self.peeked = self.peeked, None
            self._back_off.worked(0, request.seed is None)
            return peeked[1] if peeked and peeked[0] == request else self.reset(request)
        except CRASHES as error:
            self.discard(error)
        while True:
            try:
                return self.reset(self._begin.after_failure(self._seed))
            except CRASHES as error:
                self.discard(error)

    def reset(self, begin: Begin) -> Began:
        """Unlike `advance`, it raises what the simulator raises."""
        (shares, options), seed = self._begin = begin
        self._seed, self._steps = self._seed if seed is None else seed, 0
        if self.env is None:
            self._build()
        if shares:
            self.env.shares = shares
        arguments = {"options": as_read(options)} if options else {}
        telling = contextlib.nullcontext() if seed is None else self._telling("reset")
        with pulse.during("reset"), telling:
            result = self.env.reset(**({} if seed is None else {"seed": seed}), **arguments)
        if not (isinstance(result, tuple) and len(result) == 2 and is_info(result[1])):
            raise SimulatorError(f"{self.settings.id}: reset gave {result!r:.80}. {SIGNATURES}.")
        return Began(result[0], result[1] or {}, self.env.task if self.settings.tasks else 0)

    def peek(self, begin: Begin) -> Began:
        """A reset may be slow, so its result is kept for the next request, if that is the same."""
        self.peeked = begin, self.advance(begin)
        return self.peeked[1]

    def render(self) -> np.ndarray:
        return np.asarray(self.env.render())

    def close(self) -> None:
        env, self.env = self.env, None
        if env is not None:
            env.close()
            with contextlib.suppress(OSError):
                os.chdir(self._folder)

    def discard(self, error: BaseException) -> None:
        """Closes it after a crash. What a restart would not mend is raised."""
        if isinstance(error, InputError | BadValue | Terminated):
            raise error
        if _breaks_the_interface(error):
            raise SimulatorError(f"{self.settings.id}: {error!r}. {SIGNATURES}.") from error
        cause = "".join(traceback.format_exception(error))
        crowded = any(other.env is not None for other in self._all if other is not self)
        with contextlib.suppress(*CRASHES):  # It is broken already.
            self.close()
        self._back_off.worked(self._steps, False)
        try:
            self.failures.append(self._back_off.failed(cause))
        except GaveUp as gave_up:
            hint = " If a process can hold only one instance, set env.processes=true." * crowded
            raise GaveUp(f"{gave_up}{hint}", gave_up.cause) from None
        self._steps = 0
        with pulse.during(None):
            self._back_off.wait()

    @contextlib.contextmanager
    def _telling(self, doing: str) -> Iterator[None]:
        """A simulator that dials in may keep the run waiting for minutes."""
        limit = timeouts(self.settings)[doing]
        text = f"Waiting for environment {self._index} of {self.settings.id} to {doing}"
        text += f", for up to {limit:g} s (env.{doing}_timeout)." if limit else "."
        timer = threading.Timer(PATIENCE_SECONDS, say, [text])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _build(self) -> None:
        os.chdir(self._folder)  # The one before it may have gone elsewhere.
        with pulse.during("start"), self._telling("start"):
            self.env = self._make(self.settings, self._index)


def is_info(info: Any) -> bool:
    return info is None or isinstance(info, dict)


def _breaks_the_interface(error: BaseException) -> bool:
    """Whether it was raised where we or one of Gymnasium's wrappers called the environment."""
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    if not re.search(r"/(r2d2/envs/|gymnasium/(wrappers/|core\.py))", raised_in):
        return False
    wrong = _WRONG_CALL.search(str(error)) or "unpack" in str(error)
    return bool(wrong) or isinstance(error, NotImplementedError)
