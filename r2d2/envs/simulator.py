"""One environment in this process, built anew when it raises."""

import contextlib
import os
import re
import traceback
import weakref
from typing import Any, ClassVar

from r2d2.config.environment import EnvSettings
from r2d2.config.tasks import controls_at
from r2d2.config.variables import as_read
from r2d2.data.conventions import SIGNATURES
from r2d2.envs.batch import Directions
from r2d2.envs.failures import BackOff, Failure, GaveUp
from r2d2.envs.game import Game
from r2d2.envs.make import make_env
from r2d2.envs.task_mix import TaskMix
from r2d2.envs.watchdog import pulse
from r2d2.system import seeds
from r2d2.system.errors import InputError, SimulatorError
from r2d2.system.signals import Terminated

CRASHES = (Exception, SystemExit)
_WRONG_CALL = re.compile(r"\b(reset|step)\(\) (got an unexpected|takes|missing)")


class Simulator:
    _all: ClassVar[weakref.WeakSet["Simulator"]] = weakref.WeakSet()

    def __init__(self, settings: EnvSettings, index: int, **extra: Any) -> None:
        self._settings, self._index, self._extra = settings, index, extra
        self.back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self.env: Any = None
        self.failures: list[Failure] = []
        self.directions = Directions(options=controls_at(settings.controls, 0))
        self._seed, self._folder = 0, os.getcwd()
        self._all.add(self)

    def build(self) -> None:
        os.chdir(self._folder)  # The one before it may have gone elsewhere.
        with pulse.during("start"):
            self.env = self._make()

    def _make(self) -> Any:
        make = TaskMix if self._settings.tasks else make_env
        return make(self._settings, self._index, **self._extra)

    def is_game(self) -> bool:
        """It is built to find out."""
        while self.env is None:
            try:
                self.build()
            except CRASHES as error:
                self._discard(error)
        return isinstance(self.env.current if self._settings.tasks else self.env, Game)

    def reset(self, seed: int) -> tuple[Any, Any]:
        self._seed = seed
        while True:
            try:
                if self.env is None:
                    self.build()
                return self.begin_episode(seed=self._seed)
            except CRASHES as error:
                self._discard(error)

    def begin_episode(self, **seed: int) -> tuple[Any, Any]:
        shares, options = self.directions
        if shares:
            self.env.shares = shares
        with pulse.during("reset"):
            result = self.env.reset(**seed, **({"options": as_read(options)} if options else {}))
        if not (isinstance(result, tuple) and len(result) == 2 and is_info(result[1])):
            raise SimulatorError(f"{self._settings.id}: reset gave {result!r:.80}. {SIGNATURES}.")
        return result[0], result[1] or {}

    def restart(self, error: BaseException) -> tuple[Any, Any]:
        self._discard(error)
        return self.reset(self._seed)

    def close(self) -> None:
        env, self.env = self.env, None
        if env is not None:
            env.close()
            with contextlib.suppress(OSError):
                os.chdir(self._folder)

    def _discard(self, error: BaseException) -> None:
        if isinstance(error, InputError | Terminated):
            raise error
        if _breaks_the_interface(error):
            raise SimulatorError(f"{self._settings.id}: {error!r}. {SIGNATURES}.") from error
        cause = "".join(traceback.format_exception(error))
        crowded = any(other.env is not None for other in self._all if other is not self)
        with contextlib.suppress(*CRASHES):  # It is broken already.
            self.close()
        try:
            self.failures.append(self.back_off.failed(cause))
        except GaveUp as gave_up:
            hint = " If a process can hold only one instance, set env.processes=true." * crowded
            raise GaveUp(f"{gave_up}{hint}", gave_up.cause) from None
        self._seed = seeds.derive(self._seed, "restart")
        with pulse.during(None):
            self.back_off.wait()


def is_info(info: Any) -> bool:
    return info is None or isinstance(info, dict)


def _breaks_the_interface(error: BaseException) -> bool:
    """Whether it was raised where we or one of Gymnasium's wrappers called the environment."""
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    if not re.search(r"/(r2d2/envs/|gymnasium/(wrappers/|core\.py))", raised_in):
        return False
    wrong = _WRONG_CALL.search(str(error)) or "unpack" in str(error)
    return bool(wrong) or isinstance(error, NotImplementedError)
