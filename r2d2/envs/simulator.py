"""One environment in this process, built anew when it raises."""

import contextlib
import traceback
from typing import Any

from r2d2.config.settings import EnvSettings
from r2d2.envs.failures import BackOff, Failure
from r2d2.envs.make import make_env
from r2d2.envs.watchdog import pulse
from r2d2.system import seeds
from r2d2.system.errors import InputError


class Simulator:
    def __init__(self, settings: EnvSettings, index: int, **extra: Any) -> None:
        self._settings, self._index, self._extra = settings, index, extra
        self.back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self.env: Any = None
        self.failures: list[Failure] = []
        self._seed = 0

    def build(self) -> None:
        with pulse.during("start"):
            self.env = make_env(self._settings, self._index, **self._extra)

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._seed = seed
        while True:
            try:
                if self.env is None:
                    self.build()
                with pulse.during("reset"):
                    result = self.env.reset(seed=self._seed)
                break
            except InputError:
                raise
            except Exception:
                self._discard()
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(f"{self._settings.id}: reset must return the observation and `info`.")
        return result

    def restart(self) -> tuple[Any, dict[str, Any]]:
        """Call it while handling the environment's exception."""
        self._discard()
        return self.reset(self._seed)

    def close(self) -> None:
        env, self.env = self.env, None
        if env is not None:
            env.close()

    def _discard(self) -> None:
        cause = traceback.format_exc(chain=True)
        with contextlib.suppress(Exception):  # It is broken already.
            self.close()
        self.failures.append(self.back_off.failed(cause))
        self._seed = seeds.derive(self._seed, "restart")
        with pulse.during(None):
            self.back_off.wait()
