"""Records a dataset from a trained, a scripted or a random policy."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from r2d2 import seeds
from r2d2.actor.evaluation import Wanted, play
from r2d2.actor.scripted import ScriptedPolicy
from r2d2.config.environment import EnvSettings
from r2d2.config.fields import choice
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.load import load_without_agent
from r2d2.config.settings import Config
from r2d2.data.episodes import provenance
from r2d2.data.minari_files import MinariWriter
from r2d2.data.npz_files import NpzWriter
from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import EnvSpec
from r2d2.envs.streams import Outcome
from r2d2.errors import InputError
from r2d2.files.paths import cannot_write, checked_output
from r2d2.messages import say
from r2d2.monitor.failure_log import FailureLog
from r2d2.processes.signals import Signals, exception_for
from r2d2.run.start.request import check_environment
from r2d2.tools.evaluate import for_a_script, open_evaluator
from r2d2.tools.load import Trained, open_trained, stated


def record(
    run: ConfigSource | None,
    out: str | Path,
    episodes: int,
    overrides: Overrides = (),
    seed: int | None = None,
    best: bool = False,
    policy: str | None = None,
    format: str = "minari",
) -> list[float]:
    """As `r2d2 record`. Gives the episodes' returns.

    With a `policy`, which is "random" or `file.py:name`, `run` is a config.
    """
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    stated(overrides, "eval.episodes", episodes, "--episodes")
    seed = stated(overrides, "eval.seed", seed, "--seed") or 0
    kind = choice(format, ("minari", "npz"))
    if policy:
        config = load_without_agent(run or {}, overrides, check_environment)
        script = None if policy == "random" else policy
        return record_of(config, episodes, seed, Path(out), kind, script)
    return record_of(open_trained(str(run), overrides, best), episodes, seed, Path(out), kind)


def record_of(
    source: Trained | Config,
    episodes: int,
    seed: int,
    out: Path,
    kind: str,
    script: str | None = None,
) -> list[float]:
    """Gives the episodes' returns. A config stands for `script`, or for a random policy."""
    named, out = out, checked_output(out, "--out", folder=True)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{named} already exists, and is not empty. Choose another --out.")
    config = source.config if isinstance(source, Trained) else source
    seed, outcomes = seeds.derive(seed, "record"), list[Outcome]()
    config = replace(config, constraints={})  # A dataset holds no costs.
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(Signals().installed())
        if script:  # A function may keep state of its own, so it plays one episode at a time.
            evaluator = for_a_script(config, 1, seed)
        else:
            explores = not isinstance(source, Trained)
            evaluator = open_evaluator(config, episodes, seed, explores=explores)
        stack.callback(evaluator.close)
        if len(evaluator.envs.specs) > 1:
            raise InputError(
                "A dataset holds the episodes of one policy, and this game has several. To record "
                "it, let its players share a policy: remove players.policies."
            )
        spec = evaluator.envs.spec
        policy = {
            spec.policy: ScriptedPolicy(script, evaluator.envs)
            if script
            else RandomActions(spec, seed)
        }
        label = Path(script).name if script else "uniformly random"
        if isinstance(source, Trained):
            evaluator.start(source.graph)
            policy, label = evaluator.policy(source.weights, seed, False), source.label
        writer = functools.cache(
            lambda: _writer(kind, out, evaluator.envs.spec, evaluator.envs.settings, label)
        )
        signals.deferred = True  # So that no episode is left half written.
        try:
            for outcome, recorded in play(
                evaluator.envs,
                policy,
                Wanted(episodes, seed, record=True),
                lambda: bool(signals.received),
            ):
                try:
                    for episode in recorded:
                        writer().write(episode)
                except OSError as error:
                    raise cannot_write(named, error) from None
                outcomes.append(outcome)
        finally:
            if 0 < len(outcomes) < episodes:
                say(f"{named} keeps the {len(outcomes)} episodes that had ended.")
        evaluator.tell_of_cuts(outcomes)
        FailureLog().add(evaluator.envs.failures())
        if crashed := sum(outcome.failed for outcome in outcomes):
            say(f"{crashed} episodes crashed. Each is recorded as truncated, as far as it got.")
    if signals.received:
        raise exception_for(signals.received)
    return [outcome.total for outcome in outcomes]


def _writer(kind: str, out: Path, spec: EnvSpec, env: EnvSettings, label: str) -> Any:
    if kind == "npz":
        return NpzWriter(out, spec, provenance(env))
    about = {"policy": label, "preprocessing": provenance(env)}
    return MinariWriter(out, out.name, spec, env, about)
