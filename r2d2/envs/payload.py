"""Carries a call to another process, with the user's code and environment that it may need."""

import pickle
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from r2d2.envs.make import find
from r2d2.system.errors import InputError
from r2d2.system.local_code import LocalCode


class Payload(NamedTuple):
    code: LocalCode
    pickled: bytes  # It may need the code to load.

    @classmethod
    def of(cls, content: Any, env_id: str, code: LocalCode | None = None) -> "Payload":
        found = find(env_id)
        entry = None if callable(found) else found
        return cls(code or LocalCode.collect(), cloudpickle.dumps((content, env_id, entry)))

    def open(self) -> Any:
        self.code.install()
        content, env_id, entry = pickle.loads(self.pickled)
        try:
            find(env_id)
        except InputError:
            if entry is None:
                raise
            gym.registry[entry.id] = entry  # The learner's script or notebook registered it.
        return content
