"""Replay's resident memory for each step, and the cost of sampling as it grows.

python benchmarks/replay.py
"""

import argparse
import gc
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
import psutil

from r2d2.config.environment import EnvSettings
from r2d2.data.cutter import Cutter
from r2d2.data.random_actions import RandomActions
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays, EnvSpec, Field, Leaf
from r2d2.envs.choose import make_streams
from r2d2.replay.store import ReplayBuffer, blocks_needed

STREAMS = 8
EXTRAS = dict.fromkeys(("extras.q_taken", "extras.q_best"), Field((), "float32"))
GAMES = {"pong": "ALE/Pong-v5", "ms-pacman": "ALE/MsPacman-v5"}
MADE_UP = {"vectors": ((32,), "float32", 1), "noise": ((84, 84), "uint8", 4)}
STEPS = {"pong": 40_000, "ms-pacman": 40_000, "vectors": 400_000, "noise": 40_000}


def source(name: str) -> tuple[SegmentSpec, Iterator[Arrays]]:
    """R2D2's segments, with an LSTM of 512 for images and of 64 for vectors."""
    random = np.random.default_rng(0)
    if name in GAMES:
        envs = make_streams(EnvSettings(GAMES[name]), range(STREAMS), 0)
        env, policy = envs.spec, RandomActions(envs.spec, 0)
    else:
        shape, dtype, stack = MADE_UP[name]
        action = Leaf((), "discrete", (), "int64", (0,), (5,))
        env = EnvSpec((Leaf((), "box", shape, dtype, (0,), (255,)),), (action,), None, stack)
    spec = SegmentSpec(env, 40, 80, 40, 1024 if env.image_names() else 128, EXTRAS)

    def rows() -> Iterator[Arrays]:
        while name in MADE_UP:
            yield {"observation": random.integers(0, 256, (STREAMS, *shape), np.uint8)}
        row = envs.reset(range(STREAMS))
        while True:
            yield row
            row = envs.step(policy.step(row)[0])

    cutter, state = Cutter(spec, np.arange(STREAMS)), np.ones((STREAMS, spec.state_size), "f")
    return spec, filter(None, (cutter.add(row, state, 0) for row in rows()))


def resident() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


def memory(name: str) -> None:
    """The growth of a fresh process while a replay is made, filled, and half overwritten."""
    spec, segments = source(name)
    for _ in range(5):  # The source's own buffers are then in place.
        ReplayBuffer(spec, 100, 0.9, 0).add(next(segments))
    before = resident()
    replay = ReplayBuffer(spec, blocks_needed(spec, STEPS[name], STREAMS), 0.9, 0)
    for _ in range(3 * STEPS[name] // (2 * STREAMS * spec.stride)):
        replay.add(next(segments))
    used = (resident() - before) / replay.steps
    raw = sum(f.nbytes for f in spec.row_fields().values()) + 4 * spec.state_size / spec.stride
    print(f"{name:10} {replay.steps:8,} steps {used:7.0f} bytes each, {used / raw:.3f} of raw")
    # Growth reads low where replay reuses memory that the process had freed. This count cannot.
    held = sum(x.nbytes for x in replay.pack(replay.oldest, replay.next_key).values())
    print(f"{'':10} its arrays hold {held / replay.steps:.0f} bytes for each")


def sampling() -> None:
    spec, source_of_segments = source("vectors")
    segments, random = next(source_of_segments), np.random.default_rng(0)
    replays = {
        n: ReplayBuffer(spec, blocks_needed(spec, n, STREAMS), 0.9, 0) for n in (400_000, 4_000_000)
    }
    for replay in replays.values():
        offset = 0
        while not replay.full:
            replay.add(segments | {"offset": np.full(STREAMS, offset)}, random.random(STREAMS))
            offset += spec.stride
    seconds: dict[int, list[float]] = {steps: [] for steps in replays}
    for _ in range(5):
        for steps, replay in replays.items():
            began = time.perf_counter()
            for _ in range(500):
                replay.update(replay.sample(64, 0.6).keys, random.random(64))
            seconds[steps].append((time.perf_counter() - began) / 500)
    for steps, times in seconds.items():
        print(f"sample and update 64 of {steps:9,} steps: {np.median(times) * 1e6:.0f} µs")
    print(f"ratio {np.median(np.divide(seconds[4_000_000], seconds[400_000])):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures replay.")
    parser.add_argument("case", nargs="?", choices=[*STEPS, "sampling"])
    case = parser.parse_args().case
    if case is None:
        for each in [*STEPS, "sampling"]:
            subprocess.run([sys.executable, __file__, each], check=True)
    elif case == "sampling":
        sampling()
    else:
        memory(case)
