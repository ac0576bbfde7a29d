"""Records a dataset from a trained or a random policy."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from r2d2.actor.evaluation import Evaluator, play
from r2d2.actor.random_actions import RandomActions
from r2d2.config.settings import Config
from r2d2.data.episodes import preprocessing
from r2d2.data.minari_files import MinariWriter
from r2d2.data.npz_files import NpzWriter
from r2d2.monitor.failure_log import FailureLog
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.tools.load import Trained


def record(source: Trained | Config, episodes: int, seed: int, out: Path, kind: str) -> list[float]:
    """Gives the episodes' returns. A config stands for a random policy in its environment."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    config = source.config if isinstance(source, Trained) else source
    seed, returns = seeds.derive(seed, "record"), []
    with contextlib.ExitStack() as stack:
        judge = Evaluator(config.env, config.eval, range(min(episodes, config.actors.envs)))
        stack.callback(judge.close)
        spec, stated = judge.envs.spec, preprocessing(config.env)
        policy: Any = RandomActions(spec, seed)
        if isinstance(source, Trained):
            judge.start(source.graph)
            policy = judge.policy(source.weights, seed)
        # The dataset appears whole or not at all.
        partial = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=out.parent)), "dataset")
        partial.mkdir()
        about = {"policy": getattr(source, "label", "uniformly random"), "preprocessing": stated}
        writer: Any = NpzWriter(partial, spec, stated)
        if kind == "minari":
            writer = MinariWriter(partial, out.name, spec, config.env, about)
        for outcome, episode in play(judge.envs, policy, episodes, seed, record=True):
            writer.write(episode)
            returns.append(outcome.total)
        partial.replace(out)
        FailureLog().add(judge.envs.failures())
    return returns
