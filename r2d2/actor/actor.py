"""The one rollout loop."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from r2d2.actor.random_actions import RandomActions
from r2d2.actor.recorder import Recorder
from r2d2.config import seeds
from r2d2.config.settings import Env
from r2d2.data.cutter import Cutter, UnevenCutter
from r2d2.data.episodes import Episode
from r2d2.data.segment import SegmentSpec, concatenate, count
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.choose import make_batch
from r2d2.pipeline.rollout import Release, Rollout
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper
from r2d2.replay.blocks import compress

_GATHER_SECONDS = 0.25  # How long a segment waits for others to be sent with.


@dataclass(frozen=True)
class Post:
    """One actor's part of a run."""

    env: Env
    indices: range  # Of its environments, among all of the run's.
    seed: int
    log_episodes: bool = False
    start: int = 0  # How often the run has started before.
    restarts: int = 0  # How often this actor has, since then.
    lockstep: bool = False
    device: str = "CPU:0"  # For inference.

    def after(self, restarts: int) -> "Post":
        seed = seeds.derive(self.seed, "restart", restarts) if restarts else self.seed
        return replace(self, seed=seed, restarts=restarts)

    @property
    def streams(self) -> np.ndarray:
        """Replay joins rows by their stream, so no later actor may use the same numbers."""
        return (self.start << 44) + (self.restarts << 24) + np.array(self.indices, np.int64)


class Probe(NamedTuple):
    spec: EnvSpec
    packed_row_bytes: float  # One row's images after compression, under random actions.


class Actor:
    def __init__(self, post: Post) -> None:
        self._post = post
        self._seeds = [seeds.derive(post.seed, "env", index) for index in post.indices]
        self._envs = make_batch(post.env, post.indices, self._seeds[0], together=post.lockstep)
        self.version = -1

    def probe(self, rows: int) -> Probe:
        """Tells the learner the spaces and, from `rows` steps, how well images compress."""
        spec = self._envs.spec
        if not rows or not spec.image_names():
            return Probe(spec, 0.0)
        envs, policy = self._envs, RandomActions(spec, self._post.seed)
        row, seen = envs.reset(self._seeds), defaultdict[tuple[int, str], list](list)
        while max(map(len, seen.values()), default=0) < rows:
            for place, env in enumerate(range(envs.count) if envs.which is None else envs.which):
                for name in spec.image_names():
                    seen[env, name].append(row[name][place])
            row = envs.step(policy.step(row)[0])
        sizes = [len(compress(np.stack(frames))) for frames in seen.values() if len(frames) == rows]
        return Probe(spec, float(np.mean(sizes)) * len(spec.image_names()) / rows)

    def start(self, graph: PolicyGraph, spec: SegmentSpec) -> None:
        post, indices = self._post, self._post.indices
        self._runtime = make_runtime(graph, post.device)
        seed = seeds.derive(post.seed, "actions", post.indices[0])
        self._stepper = Stepper(graph, self._runtime, np.zeros(len(indices)), seed)
        self._recorder = Recorder(spec.env, len(indices)) if post.log_episodes else None
        self._row = self._envs.reset(self._seeds)
        kind: Any = Cutter if self._envs.which is None else UnevenCutter
        self._cutter = kind(spec, post.streams)

    def adopt(self, release: Release) -> None:
        self._runtime.set_weights(release.weights)
        self._stepper.set_epsilons(release.epsilons[self._post.indices])
        self.version = release.version

    def rollout(self) -> Rollout:
        """Steps until it has a segment for each environment or, if they are uneven, some."""
        envs, cuts, episodes = self._envs, list[Arrays](), list[Episode]()
        missing, deadline, inference, simulation = envs.count, math.inf, 0.0, 0.0
        while missing > 0 and (began := time.perf_counter()) < deadline:
            row, which, state = self._row, envs.which, self._stepper.core_state(envs.which)
            actions, outputs = self._stepper.step(row, which)
            inference += time.perf_counter() - began
            if cut := self._cutter.add(row | outputs, state, self.version, which):
                cuts.append(cut)
                missing, deadline = missing - count(cut), min(deadline, began + _GATHER_SECONDS)
                if self._post.lockstep:
                    # A segment's last row is the next one's first, so its action is chosen anew,
                    # by the next weights.
                    self._stepper.retract()
                    self._cutter.retract()
                    break
            if self._recorder:
                episodes += self._recorder.add(row, envs.rewards, actions, which).values()
            began = time.perf_counter()
            self._row = envs.step(actions)
            simulation += time.perf_counter() - began
        seconds = {"actor_inference": inference, "actor_environments": simulation}
        return Rollout(concatenate(cuts), envs.outcomes(), episodes, seconds, envs.failures())

    def close(self) -> None:
        self._envs.close()
