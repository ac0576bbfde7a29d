"""Asynchronous learners and their store, in one process and in an order that the test chooses."""

import numpy as np
import pytest

from r2d2.config.load import load_config
from r2d2.errors import InputError
from r2d2.learner.async_learner import AsyncLearner
from r2d2.learner.async_store import AsyncStore
from r2d2.learner.state import Policies
from r2d2.pipeline.mixer import Mixed
from r2d2.ranks.group import Group
from r2d2.run.assembly import policies
from r2d2.run.assembly.plan import make_plan
from tests.helpers import ROOT, toy
from tests.parts import pipeline

FADING = {"optimizer.learning_rate": {"start": 0.05, "end": 0, "steps": 100}}
PLAIN = toy("Counting", network__core="none") | FADING
TWO = {"players.policies": {"speaker": "s*", "listener": "l*"}}


def built(settings, parts):
    config = load_config(settings | {"learner.mode": "async"})
    specs = {name: own.env for name, own in parts.graph.members.items()}
    state, plan = Policies(config.for_policies, specs, "CPU:0"), make_plan(config, Group(), "CPU:0")
    return state, policies.build(config, plan, Group(), state, parts.graph, print)


def store_and_learner(settings, parts, bound=0):
    held, trainer = built(settings, parts)
    return held, AsyncStore(held, trainer, bound, 0), AsyncLearner(*built(settings, parts), 0, None)


def calling(store):
    return lambda method, *arguments: getattr(store, method)(*arguments)


def batch_of(parts):
    return Mixed.of(parts.learner.actors.next_rollout(0).segments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"agent.name": "ppo", "learner.epochs": 2, "learner.minibatches": 3},
        {"agent.name": "r2d2", "agent.target_every": 2, "mix.fresh": 1},
        {"env.id": f"{ROOT}/tests/games.py:Signal"} | TWO,
    ],
    ids=["passes", "target", "policies"],
)
def test_one_learner_and_a_store_make_the_updates_of_the_whole_step(changes):
    with pipeline(PLAIN | changes) as parts:
        held, store, learner = store_and_learner(PLAIN | changes, parts)
        first = held.save()
        for clock in 0, 30, 60:
            parts.learner.trainer.stage(mixed := batch_of(parts))
            parts.learner.policies.schedules.follow(clock)
            expected = parts.learner.trainer.launch().result()
            update = learner.train(calling(store), mixed, clock)
            assert update.sums == pytest.approx(expected.sums, rel=1e-3, abs=1e-4)
            assert update.counts["trained_steps"] == expected.counts["trained_steps"] > 0
            np.testing.assert_allclose(update.priorities, expected.priorities, 1e-3, 1e-4)
        found = held.save()
        for name, array in parts.learner.policies.save().items():
            np.testing.assert_allclose(found[name], array, 1e-3, 1e-4, err_msg=name)
        assert held.first.updates == 3 and sum((found[x] != first[x]).any() for x in found) > 10


@pytest.mark.slow
def test_stale_and_non_finite_gradients_change_nothing_and_a_new_store_goes_on():
    with pipeline(PLAIN) as parts:
        held, store, slow = store_and_learner(PLAIN, parts, bound=1)
        quick, mixed = AsyncLearner(*built(PLAIN, parts), 1, None), batch_of(parts)

        def overtaken(times):
            def call(method, *arguments):
                for _ in range(times * (method == "apply")):
                    assert quick.train(calling(store), mixed, 0).staleness == [0]
                before.update(held.save())
                return calling(store)(method, *arguments)

            return call

        before = {}
        assert slow.train(overtaken(1), mixed, 0).staleness == [1] and held.first.updates == 2
        dropped = slow.train(overtaken(2), mixed, 0)
        assert dropped.counts["stale_gradients"] == 1 and not (dropped.applied or dropped.skipped)
        assert dropped.counts["dropped_by_age"] == dropped.counts["trained_steps"] == 0
        np.testing.assert_equal(held.save(), before)
        broken = Mixed.of(mixed.segments | {"reward": mixed.segments["reward"] * np.nan})
        skipped = slow.train(calling(store), broken, 0)
        assert skipped.skipped and not skipped.applied
        np.testing.assert_equal(held.save(), before)

        again, theirs = built(PLAIN, parts)
        successor = AsyncStore(again, theirs, 1, life=1)
        successor.load(store.snapshot(whole=True))
        for each in store, successor:
            assert slow.train(calling(each), mixed, 0).applied
        np.testing.assert_equal(again.save(), held.save())
        assert again.first.updates == 5


@pytest.mark.parametrize(
    ("setting", "named"), [("agent.name=a2c", "a2c"), ("actors.lockstep=true", "actors.lockstep")]
)
def test_lock_step_is_refused_by_name(setting, named):
    with pytest.raises(InputError, match=f"{named} needs lock-step"):
        load_config("cartpole-impala", [setting, "learner.mode=async"])
