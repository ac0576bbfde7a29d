"""Records a dataset from a trained or a random policy."""

import contextlib
import functools
from pathlib import Path
from typing import Any

from r2d2.actor.evaluation import Evaluator, play
from r2d2.config.settings import Config, EnvSettings
from r2d2.data.episodes import preprocessing
from r2d2.data.minari_files import MinariWriter
from r2d2.data.npz_files import NpzWriter
from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import EnvSpec
from r2d2.envs.batch import Outcome
from r2d2.monitor.failure_log import FailureLog
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.messages import say
from r2d2.system.paths import checked_output
from r2d2.system.signals import Signals, exception_for
from r2d2.tools.load import Trained


def record(source: Trained | Config, episodes: int, seed: int, out: Path, kind: str) -> list[float]:
    """Gives the episodes' returns. A config stands for a random policy in its environment."""
    named, out = out, checked_output(out, "--out", folder=True)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{named} already exists, and is not empty. Choose another --out.")
    config = source.config if isinstance(source, Trained) else source
    seed, outcomes = seeds.derive(seed, "record"), list[Outcome]()
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(Signals().installed())
        envs = range(min(episodes, config.actors.evaluated_at_once))
        judge = Evaluator(config.env, config.eval, envs, trial=not isinstance(source, Trained))
        stack.callback(judge.close)
        policy: Any = RandomActions(judge.envs.spec, seed)
        if isinstance(source, Trained):
            judge.start(source.graph)
            policy = judge.policy(source.weights, seed)
        label = getattr(source, "label", "uniformly random")
        writer = functools.cache(lambda: _writer(kind, out, judge.envs.spec, config.env, label))
        signals.deferred = True  # So that no episode is left half written.
        try:
            for outcome, episode in play(
                judge.envs, policy, episodes, seed, True, lambda: bool(signals.received)
            ):
                writer().write(episode)
                outcomes.append(outcome)
        finally:
            if 0 < len(outcomes) < episodes:
                say(f"{named} keeps the {len(outcomes)} episodes that had ended.")
        judge.tell_of_cuts(outcomes)
        FailureLog().add(judge.envs.failures())
    if signals.received:
        raise exception_for(signals.received)
    return [outcome.total for outcome in outcomes]


def _writer(kind: str, out: Path, spec: EnvSpec, env: EnvSettings, label: str) -> Any:
    if kind == "npz":
        return NpzWriter(out, spec, preprocessing(env))
    about = {"policy": label, "preprocessing": preprocessing(env)}
    return MinariWriter(out, out.name, spec, env, about)
