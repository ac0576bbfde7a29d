import keras
import numpy as np
import pytest
import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.data.cutter import cut_episode
from r2d2.data.segment import concatenate
from r2d2.learner.flat import joined
from r2d2.learner.optimizers import FusedAdam
from r2d2.pipeline.mixer import Mixed
from r2d2.pipeline.split import to_batch
from tests.helpers import raw_toy, toy
from tests.parts import loss_of, pipeline, shake, tensors_of


def train(parts, updates):
    for _ in range(updates):
        while not parts.learner.feed.next(0).staged:
            pass
        parts.step()


@pytest.mark.parametrize("agent", ["impala", "r2d2"])
def test_padding_and_burn_in_do_not_leak(agent):
    settings = toy("Counting", agent__name=agent, sequence__burn_in=3, log__episodes=True)
    with pipeline(settings, shake) as parts:
        learner, spec = parts.learner, parts.stager.spec
        episodes = [e for _ in range(3) for e in learner.actors.next_rollout(0).episodes]
        cuts = concatenate([cut_episode(spec, e.rows(spec.env), 0) for e in episodes])
        chosen = np.argsort(-cuts["offset"], kind="stable")[:4]
        segments = {name: values[chosen] for name, values in cuts.items()}
        assert segments["valid"][0, : spec.lead].all() and not segments["valid"][:, -1].all()
        before = parts.step.reduced_gradient(tensors_of(parts, segments))

        junk = {name: values.copy() for name, values in segments.items()}
        for name in ("observation", "reward", "action.discrete", *spec.recorded):
            junk[name][~segments["valid"]] = 2
        after = parts.step.reduced_gradient(tensors_of(parts, junk))
        for ours, theirs in zip(before, after, strict=True):
            tf.nest.map_structure(np.testing.assert_array_equal, ours, theirs)
        assert (
            before.sums["steps"] == (segments["valid"] & ~segments["last"])[:, spec.lead : -1].sum()
        )

        tensors, model = tensors_of(parts, segments), parts.state.agent
        watched = [tensors["burn_in/observation"], tensors["sequence/observation"]]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            batch = to_batch(tensors, spec, EnvSettings())
            loss = loss_of(model, batch)
        burn_in, sequence = tape.gradient(loss.per_step, watched, unconnected_gradients="zero")
        assert loss.per_step.shape == (spec.length, 4)
        assert not np.any(burn_in) and np.any(sequence)


def test_the_step_is_traced_once_and_skips_what_is_not_finite():
    with pipeline(toy("Counting", env__normalize_observations=True)) as parts:
        learner = parts.learner
        train(parts, 3)
        before, segments = parts.state.save(), learner.actors.next_rollout(0).segments
        parts.stager.stage(Mixed.of(segments | {"reward": segments["reward"] * np.nan}))
        assert not parts.step().applied
        for name, array in parts.state.save().items():
            np.testing.assert_array_equal(array, before[name], name)
        train(parts, 1)
        assert parts.state.updates == 4
        assert parts.step.traced.experimental_get_tracing_count() == 1


def test_importance_weights_scale_the_gradient_and_the_clip_bounds_it():
    settings = toy("Counting", optimizer__name="sgd", optimizer__clip_norm=0.01)
    settings["agent.normalize_values"] = False  # Or the optimizer is not all that moves weights.
    settings["optimizer.learning_rate"] = {"start": 3, "end": 1, "steps": 10}
    with pipeline(settings) as parts:
        learner, segments = parts.learner, parts.learner.actors.next_rollout(0).segments
        tensors = tensors_of(parts, segments)
        whole = parts.step.reduced_gradient(tensors)[0]
        half = parts.step.reduced_gradient(tensors | {"weight": tf.fill([4], 0.5)})[0]
        np.testing.assert_allclose(half, whole / 2, rtol=1e-5)
        before = joined(parts.state.optimizers.weights)
        learner.policies.schedules.follow(5)
        parts.stager.stage(Mixed.of(segments))
        parts.step()
        moved = np.linalg.norm(joined(parts.state.optimizers.weights) - before)
        assert moved == pytest.approx(2 * 0.01, rel=1e-3)


def test_each_epoch_trains_on_every_segment_once_and_keeps_priorities_in_place():
    settings = raw_toy("Constant", agent__name="ppo", agent__normalize_advantages=False)
    settings |= {"optimizer.learning_rate": 0, "network.core": "none"}
    settings |= {"learner.batch_size": 5, "actors.envs": 5, "learner.epochs": 2}
    found = []
    for minibatches in 1, 3:
        with pipeline(settings | {"learner.minibatches": minibatches}, shake) as parts:
            segments = parts.learner.actors.next_rollout(0).segments
            segments["reward"] *= np.arange(5)[:, None]
            parts.stager.stage(Mixed.of(segments))
            found.append(parts.step())
            assert parts.state.save()["optimizer.0"] == 2 * minibatches
            assert parts.state.updates == 1
            assert found[-1].counts["trained_steps"] == 2 * parts.stager.spec.steps_taken(segments)
    np.testing.assert_allclose(found[0].priorities, found[1].priorities, rtol=1e-5)
    assert np.ptp(found[0].priorities) > 5


def test_the_filters_drop_and_count_old_and_far_segments():
    settings = raw_toy("Counting", filter__max_age=3, filter__max_kl=0.5, network__core="none")
    settings["agent.normalize_advantages"] = False
    with pipeline(settings) as parts:
        learner, segments = parts.learner, parts.learner.actors.next_rollout(0).segments
        parts.state.updates.assign(10)
        segments["version"] = np.array([6, 7, 10, 10])
        # 1 / e - 1 + 1 is 0.37, and e - 1 - 1 is 0.72.
        segments["extras.log_prob"] += np.array([[0], [0], [1], [-1]], np.float32)
        ours = parts.step.reduced_gradient(tensors_of(parts, segments))
        kept = {name: values[1:3] for name, values in segments.items()}
        expected = parts.step.reduced_gradient(tensors_of(parts, kept))
        np.testing.assert_allclose(ours.flat, expected.flat, rtol=1e-4, atol=1e-5)
        parts.stager.stage(Mixed.of(segments))
        counts, before = parts.step().counts, learner.publisher.flat_weights()
        parts.stager.stage(Mixed.of(segments | {"version": np.zeros(4, np.int64)}))
        assert parts.step().counts["dropped_by_age"] == 4
        np.testing.assert_array_equal(learner.publisher.flat_weights(), before)
    steps = parts.stager.spec.steps_taken(kept)
    assert counts == {"trained_steps": steps, "dropped_by_age": 1, "dropped_by_kl": 1}


def test_float16_gives_the_same_gradient_and_its_scale_follows_overflows():
    settings, gradients = toy("CartPole-v1", network__core="none"), []
    for precision in "float32", "bfloat16", "float16":
        with pipeline(settings | {"learner.precision": precision}, shake) as parts:
            segments = parts.learner.actors.next_rollout(0).segments
            if precision == "float16":
                scale = parts.state.loss_scale.variable
                scale.assign(2.0**24)
                parts.stager.stage(Mixed.of(segments))
                assert not parts.step().applied and scale == 2**23
                scale.assign(64)
            gradients.append(parts.step.reduced_gradient(tensors_of(parts, segments)).flat)
            assert b"Cast" in parts.graph.first.graph_def and not _casts_down(
                parts.graph.first.graph_def
            )
    for half, limit in zip(gradients[1:], [3e-2, 4e-3], strict=True):
        assert 0 < np.linalg.norm(half - gradients[0]) < limit * np.linalg.norm(gradients[0])


def _casts_down(graph_def):
    nodes = tf.compat.v1.GraphDef.FromString(graph_def).node
    halves = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
    return any(node.op == "Cast" and node.attr["DstT"].type in halves for node in nodes)


def test_a_cpu_compiles_a_convolutions_gradient_outside_the_loop_over_minibatches():
    settings = toy("MinAtar/Breakout-v1", learner__minibatches=2, learner__xla=True)
    with pipeline(settings | {"network.torso": "auto"}) as parts:
        functions = parts.step.concrete.graph.as_graph_def().library.function
        holders = [x for x in functions if "Conv2DBackpropFilter" in {y.op for y in x.node_def}]
        assert holders and all(x.attr["_XlaMustCompile"].b for x in holders)


def test_the_fused_adam_takes_the_steps_of_keras():
    random, ends = np.random.default_rng(0), []
    gradients = random.normal(size=(20, 3, 2)).astype(np.float32)
    for kind in FusedAdam, keras.optimizers.Adam:
        optimizer, weight = kind(lambda: 0.1, 0.5, 0.99, 0.01), keras.Variable(gradients[0])
        for gradient in gradients:
            optimizer.apply([gradient], [weight])
        ends.append([x.numpy() for x in (weight, *optimizer.variables)])
    for ours, theirs in zip(*ends, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
