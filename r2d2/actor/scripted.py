"""Lets a script of the user's act where a trained policy would."""

import numpy as np

from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import Arrays
from r2d2.envs.streams import Streams
from r2d2.policy.script import Script


class ScriptedPolicy:
    """Stands in for a `Stepper`. The script gets the environment's own values."""

    def __init__(self, path: str, envs: Streams) -> None:
        self._script = Script(path)
        self._envs = envs
        self._idle = {name: RandomActions(spec, 0) for name, spec in envs.specs.items()}

    def step(self, row: Arrays, which: np.ndarray | None) -> tuple[list[np.ndarray], Arrays]:
        envs = self._envs
        columns, _ = self._idle[envs.policy].step(row)  # A last row's action is not taken.
        for place in (~row["last"]).nonzero()[0].tolist():
            stream = place if which is None else which[place]
            (seen, info) = envs.given(place)
            offered = {"reward": envs.rewards[place], "info": info}
            action = self._script.act(int(stream), row["first"][place], seen, **offered)
            mask = row["mask"][[place]] if "mask" in row else None
            own = self._script.columns(envs.specs[envs.policy], [action], mask)
            for column, value in zip(columns, own, strict=True):
                column[place] = value[0]
        return columns, {}
