"""Environments that fail when a test leaves a file for them."""

import contextlib
import ctypes
import subprocess
import time
from pathlib import Path

import gymnasium as gym
from gymnasium import spaces

FAULTS = ("raise", "segfault", "hang")


def suffer(fault):
    if fault == "raise":
        raise ZeroDivisionError("the simulator broke")
    if fault == "segfault":
        ctypes.string_at(0)
    time.sleep(1000)


def plan(folder, *names):
    """A name is `moment-fault-anything`. The moment is start, reset or step."""
    Path(folder).mkdir(exist_ok=True)
    for name in names:
        Path(folder, name).touch()
    return str(Path(folder).resolve())


def consult(folder, moment):
    for file in sorted(Path(folder).glob(f"{moment}-*")):
        if not file.name.endswith("always"):
            try:
                file.unlink()
            except FileNotFoundError:  # Another environment took it.
                continue
        suffer(file.name.split("-")[1])


class Unreadable(dict):
    def items(self):
        raise ZeroDivisionError("this is no simulator's fault")


class Fragile(gym.Env):
    """Episodes of five steps, which can fail in the third. `only` spares the other environments."""

    observation_space = spaces.Dict(index=spaces.Discrete(99), t=spaces.Discrete(6))
    action_space = spaces.Discrete(2)

    def __init__(self, folder, only=None, helper=False, slow_reset=False, env_index=0):
        self.folder, self.index = Path(folder), env_index
        self.chosen, self.slow_reset = only in (None, env_index), slow_reset
        if helper:  # As a simulator starts its engine, in a session of its own.
            engine = subprocess.Popen(["sleep", "1000"], start_new_session=True)
            self.note("helpers", engine.pid)
        self.note("built", 1)
        self.consult("start")

    def note(self, kind, value):
        with (self.folder / f"{kind}.{self.index}").open("a") as file:
            print(value, file=file)

    def consult(self, moment):
        if self.chosen:
            consult(self.folder, moment)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.note("seeds", seed)
        else:
            while self.chosen and self.slow_reset and not (self.folder / "go").exists():
                time.sleep(0.01)
        self.consult("reset")
        self.t = 0
        return {"index": self.index, "t": 0}, {}

    def step(self, action):
        self.t += 1
        if self.t == 3:
            self.consult("step")
            with contextlib.suppress(FileNotFoundError):  # This raises in the actor's own code.
                (self.folder / "garbage").unlink()
                return {"index": self.index, "t": 3}, 1.0, True, False, Unreadable(a=1)
        return {"index": self.index, "t": self.t}, 1.0, self.t == 5, False, {}


def noted(folder, kind, index):
    return [int(line) for line in Path(folder, f"{kind}.{index}").read_text().split()]
