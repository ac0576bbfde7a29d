"""Traces a stored policy again: for another number of items, or to show what it estimates."""

from dataclasses import replace

from r2d2.config.load import load_without_agent
from r2d2.config.variables import unread
from r2d2.data.spec import EnvSpec
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.policy.policy_set import PolicySet, averaged, under
from r2d2.storage import checkpoints


def with_room_of(trained: EnvSpec, here: EnvSpec) -> EnvSpec:
    """With as many items and actions as `here` has, if its actions are items."""
    if not (trained.picked and here.picked):
        return trained
    rooms = {leaf.path: leaf.shape[0] for leaf in here.observations if leaf.sequence is not None}
    observations = tuple(
        replace(x, shape=(rooms[x.path], *x.shape[1:])) if x.path in rooms else x
        for x in trained.observations
    )
    return replace(trained, observations=observations, actions=here.actions)


def retraced(
    checkpoint: checkpoints.Checkpoint, specs: dict[str, EnvSpec], inspect: bool
) -> PolicySet:
    """It needs the code of the run's agent and network."""
    if inspect and "ranks.json" not in checkpoint.files:
        raise InputError(
            "A best policy is stored without its critic, so its values cannot be shown. Use the "
            "run's newest checkpoint."
        )
    import_tensorflow()
    from r2d2.learner.state import Policies
    from r2d2.learner.trace import for_runtime, trace_policy

    stored = unread(checkpoints.stored_settings(checkpoint))
    config = load_without_agent(stored, {"learner.precision": "float32"})
    members = {}
    for name, state in Policies(config.for_policies, specs, "CPU:0").items():
        arrays = under(name, len(specs), averaged(checkpoint.arrays))
        for key, variable in state.variables().items():
            if key in arrays and arrays[key].shape == tuple(variable.shape):
                variable.assign(arrays[key])
        graph = trace_policy(state, config.env, inspect)
        for key, field in graph.weights.items():
            if key not in arrays or arrays[key].shape != field.shape:
                raise InputError(
                    f"The run's network does not fit these spaces: {key} differs. Its code must "
                    "be as it was, and with env.picks no weight may depend on the number of items."
                )
        members[name] = for_runtime(graph, state, config.actors.runtime, say)
    return PolicySet(members)
