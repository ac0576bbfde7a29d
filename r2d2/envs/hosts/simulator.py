"""One simulator in this process, built anew when it raises."""

import contextlib
import os
import re
import threading
import traceback
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

import numpy as np

from r2d2 import seeds
from r2d2.config.environment import EnvSettings
from r2d2.data.codec import BadValue
from r2d2.data.conventions import SIGNATURES
from r2d2.envs.hosts.watchdog import pulse, timeouts
from r2d2.envs.plain import Adapter, Began, Begin, EpisodeSetup
from r2d2.errors import InputError, SimulatorError
from r2d2.messages import PATIENCE_SECONDS, say
from r2d2.processes.signals import Terminated
from r2d2.processes.supervisor import GaveUp, Role, Supervisor

CRASHES = (Exception, SystemExit)
_WRONG_CALL = re.compile(r"\b(reset|step)\(\) (got an unexpected|takes|missing)")


class Make(Protocol):
    @property
    def seeded(self) -> bool:
        """Whether the seed reaches the simulator's constructor."""

    def __call__(self, index: int, seed: int) -> Adapter:
        """Builds the simulator with this run-wide index."""


class Simulator:
    _all: ClassVar[weakref.WeakSet["Simulator"]] = weakref.WeakSet()

    def __init__(self, settings: EnvSettings, index: int, make: Make, seed: Any) -> None:
        self.settings = settings
        self._index = index
        self._make = make
        self.supervisor = Supervisor(role_of(settings, index), self._new_adapter)
        self._begin = Begin(EpisodeSetup.first(settings), seed, settings.time_limit)  # The latest.
        self._seed = seed
        self._steps = 0
        self._peeked: tuple[Begin, Began] | None = None
        self._folder = os.getcwd()
        self._all.add(self)

    @property
    def env(self) -> Any:
        """Its adapter, or None while it is not built."""
        return self.supervisor.worker

    def built(self) -> Any:
        while self.env is None:
            try:
                self.build()
            except CRASHES as error:
                self._discard(error)
        return self.env

    def build(self) -> None:
        """Unlike `built`, it raises what the simulator raises."""
        self.supervisor.start()

    def _new_adapter(self, restarts: int) -> Adapter:
        os.chdir(self._folder)  # The one before it may have gone elsewhere.
        with pulse.during("start"), self._telling("start"):
            env = self._make(self._index, int(np.ravel(self._seed)[0]))
        if any(getattr(other.env, "core", None) is env.core for other in self._others()):
            raise SimulatorError(
                f"{self.settings.id} gives the same object each time. Build a new one on each "
                "call, or set env.processes=true."
            )
        return env

    def advance(self, request: Any) -> Any:
        """What `step` gives for an action, or a Began."""
        pulse.beats += 1
        try:
            if type(request) is not Begin:
                self._steps += 1
                return self.supervisor.worker.step(request)
            peeked = self._peeked
            self._peeked = None
            return peeked[1] if peeked and peeked[0] == request else self._reset(request)
        except CRASHES as error:
            self._discard(error)
        while True:
            try:
                return self._reset(self._begin._replace(seed=self._seed))
            except CRASHES as error:
                self._discard(error)

    def peek(self) -> Began:
        """A reset may be slow, so its result is kept for the next request, if that is the same."""
        request = self._begin._replace(seed=self._seed)
        self._peeked = request, self.advance(request)
        return self._peeked[1]

    def render(self) -> np.ndarray:
        try:
            picture = np.asarray(self.env.render())
        except CRASHES as error:
            raise InputError(
                f"{self.settings.id} could not draw: {error!r}. Without a screen, use xvfb-run "
                "or, for MuJoCo, set MUJOCO_GL=egl."
            ) from None
        if picture.ndim < 2:
            raise InputError(f"{self.settings.id} draws no picture with render_mode='rgb_array'.")
        return picture

    def close(self) -> None:
        self._peeked = None
        if self.env is not None:
            self.supervisor.retire()
            with contextlib.suppress(OSError):
                os.chdir(self._folder)

    def _reset(self, request: Begin) -> Began:
        self._begin = request._replace(rebuild=False)
        self._steps = 0
        if request.seed is not None:
            self._seed = request.seed
        if request.rebuild and self._make.seeded:
            self.close()
        if self.env is None:
            self.build()
        telling = contextlib.nullcontext() if request.seed is None else self._telling("reset")
        with pulse.during("reset"), telling:
            return self.env.begin(request)

    def _discard(self, error: BaseException) -> None:
        """Closes it after a crash. What a restart would not mend is raised."""
        if isinstance(error, InputError | Terminated):
            raise error
        if isinstance(error, BadValue):
            raise SimulatorError(f"{self.settings.id}, at step {self._steps}: {error}.") from None
        if _breaks_the_interface(error):
            raise SimulatorError(f"{self.settings.id}: {error!r}. {SIGNATURES}.") from error
        cause = "".join(traceback.format_exception(error))
        with contextlib.suppress(*CRASHES):  # It is broken already.
            self.close()
        self.supervisor.worked(self._steps)
        try:
            self.supervisor.lost(cause)
        except GaveUp as gave_up:
            hint = " If a process can hold only one instance, set env.processes=true."
            raise GaveUp(f"{gave_up}{hint if self._others() else ''}", gave_up.cause) from None
        self._steps = 0
        self._seed = seed_after_failure(self._seed)
        with pulse.during(None):
            self.supervisor.wait()

    def _others(self) -> list["Simulator"]:
        """Those that are built in this process."""
        return [other for other in self._all if other is not self and other.env is not None]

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


def role_of(settings: EnvSettings, index: int) -> Role:
    return Role(f"Environment {index}", "env_restarts", settings.max_failures)


def seed_after_failure(seed: Any) -> Any:
    """The same episode might fail again. A batch has a list of seeds."""
    return np.vectorize(seeds.derive)(seed, "restart").tolist()


def _breaks_the_interface(error: BaseException) -> bool:
    """Whether it was raised where we or one of Gymnasium's wrappers called the environment."""
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    if not re.search(r"/(r2d2/envs/|gymnasium/(wrappers/|vector/|core\.py))", raised_in):
        return False
    wrong = _WRONG_CALL.search(str(error)) or "unpack" in str(error)
    return bool(wrong) or isinstance(error, NotImplementedError)
