"""Carries a call to another process, with the user's code and environment that it may need."""

import pickle
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from r2d2.config.environment import EnvSettings
from r2d2.envs.registry import find
from r2d2.errors import InputError
from r2d2.user_code import in_memory
from r2d2.user_code.local_code import LocalCode


class Payload(NamedTuple):
    code: LocalCode
    pickled: bytes  # It may need the code to load.

    @classmethod
    def of(cls, content: Any, env: EnvSettings, code: LocalCode | None = None) -> "Payload":
        found = {own.id: find(own.id) for own in [env, *env.of_each_task()] if own.id}
        entries = {env_id: None if callable(x) else x for env_id, x in found.items()}
        held = {env_id: x for env_id, x in found.items() if in_memory.is_in_memory(env_id)}
        return cls(code or LocalCode.collect(), cloudpickle.dumps((content, entries, held)))

    def open(self) -> Any:
        self.code.install()
        content, entries, held = pickle.loads(self.pickled)
        in_memory.held.update(held)
        for env_id, entry in entries.items():
            try:
                find(env_id)
            except InputError:
                if entry is None:
                    raise
                gym.registry[entry.id] = entry  # The learner's script or notebook registered it.
        return content
