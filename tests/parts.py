"""Builds parts of a run, and data for them, in the test's own process."""

import contextlib
from types import SimpleNamespace

import numpy as np

from r2d2.config.load import load_config
from r2d2.data.cutter import Cutter
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import EnvSpec, Leaf


@contextlib.contextmanager
def pipeline(settings, restore=lambda state: None, group=None):
    from r2d2.ranks.group import Group
    from r2d2.run.assembly.assemble import assemble
    from r2d2.run.assembly.placement import place
    from r2d2.run.start.resume import Origin

    config, group = load_config(settings), group or Group()
    with contextlib.ExitStack() as stack:
        placement = place(config, group, config.seed, stack)
        made = config, group, placement, lambda policies: restore(policies.first), config.seed
        parts = assemble(*made, Origin(), stack, print)
        trainer = parts.learner.trainer  # Beside the whole, the first policy's own parts.
        first = {"state": trainer.first.state, "stager": trainer.first.stager}
        yield SimpleNamespace(**parts._asdict(), **first, step=next(iter(trainer.steps.values())))


def shake(state, size=0.3):
    """Moves the weights far from their small first values, so that outputs depend on inputs."""
    random = np.random.default_rng(0)
    for weight in state.optimizers.weights:
        weight.assign(weight.numpy() + size * random.standard_normal(weight.shape))


def tensors_of(parts, segments):
    import tensorflow as tf

    from r2d2.pipeline.mixer import Mixed

    return {k: tf.constant(x) for k, x in parts.stager.arrays(Mixed.of(segments)).items()}


def batch_from(parts, segments):
    tensors = tensors_of(parts, segments)
    return parts.step.stages.objective.batch(tensors | {"real": 1.0})


def segment_spec(burn_in=2, length=6, stride=3, image=False, frame_stack=1):
    shape, dtype = ((6, 6), "uint8") if image else ((3,), "float32")
    observation = Leaf((), "box", shape, dtype, (0,), (255,))
    action = Leaf((), "discrete", (), "int64", (0,), (3,))
    env = EnvSpec((observation,), (action,), None, frame_stack)
    return SegmentSpec(env, burn_in, length, stride, 2, {})


def random_segments(spec, streams, seed=0):
    """Yields a segment of each stream, again and again, from the real cutter."""
    random, cutter = np.random.default_rng(seed), Cutter(spec, np.arange(streams))
    while True:
        row = {
            name: random.uniform(0, 255, (streams, *field.shape)).astype(field.dtype)
            for name, field in spec.row_fields().items()
        }
        row["first"] = row["last"] = np.zeros(streams, bool)
        if segments := cutter.add(row, random.random((streams, 2), np.float32), 0):
            yield segments


def episodes_of(name, count=3, rows=60, **settings):
    """The rows of each episode of each stream under random actions, the outcomes, and the spec."""
    from r2d2.config.environment import EnvSettings
    from r2d2.data.random_actions import RandomActions
    from r2d2.envs.choose import Purpose, make_streams

    envs = make_streams(EnvSettings(name, **settings), range(count), 0, Purpose(explores=True))
    with contextlib.closing(envs):
        policy, row = RandomActions(envs.spec, 0), envs.reset(range(count))
        under_way, ended = {}, []
        for _ in range(rows):
            for place, stream in enumerate(range(count) if envs.which is None else envs.which):
                own = {key: values[place] for key, values in row.items()}
                assert own["first"] == (stream not in under_way)
                under_way.setdefault(stream, []).append(own)
                ended += [under_way.pop(stream)] if own["last"] else []
            row = envs.step(policy.step(row)[0])
        return ended, envs.outcomes(), envs.spec


def loss_of(agent, batch):
    state = agent.prepare(batch)
    return agent.loss(batch._replace(targets=agent.targets(batch, state)), state)
