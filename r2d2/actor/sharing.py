"""The one actor of a run that has one simulator. It plays the evaluations too."""

import threading
import time
from collections import deque
from typing import Any

import numpy as np

from r2d2.actor.assignment import Assignment
from r2d2.actor.pool import ActorPool
from r2d2.actor.remote import WorkerLost
from r2d2.actor.transport import Transport
from r2d2.envs.streams import Outcome
from r2d2.pipeline.rollout import Rollout


class SharingPool(ActorPool):
    """The actor answers in order. So while an evaluation is wanted, the reader keeps away."""

    def __init__(self, transport: Transport, credits: int, assignment: Assignment) -> None:
        super().__init__(transport, credits, [assignment], None, False)
        self._evaluator = self._actors[0]
        self._early_rollouts = deque[Rollout]()
        self._in_turn = threading.Lock()
        self._wanted = False

    def start(self, graph: Any, spec: Any) -> None:
        self._evaluator.prepare("call", "start", *self._transport.share([graph, spec]))

    def next_rollout(self, timeout: float) -> Rollout | None:
        if self._early_rollouts:
            return self._early_rollouts.popleft()
        with self._in_turn:
            if not self._wanted:
                return super().next_rollout(timeout)
        time.sleep(min(timeout, 0.01))
        return None

    def begin_evaluation(self, weights: np.ndarray, seed: int, episodes: int, rivals: bool) -> None:
        self._wanted = True
        super().begin_evaluation(weights, seed, episodes, rivals)

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        with self._in_turn:
            if not self._rollouts_are_in(timeout):
                return None
            outcomes = self._evaluated("evaluate", timeout)
            self._wanted = outcomes is None
            return outcomes

    def _rollouts_are_in(self, timeout: float) -> bool:
        actor = self._evaluator
        tickets = self._pending[actor]
        self._done.clear()
        while tickets and self._transport.done([tickets[0]], timeout):
            try:
                self._early_rollouts.append(self._received(actor))
            except WorkerLost:
                self._void(actor)
        return not tickets
