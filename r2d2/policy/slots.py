"""The part of a policy's state that stays on a device, and how a stream finds its own."""

from r2d2.data.spec import Field
from r2d2.policy.graph import PolicyGraph

# Where a device keeps a stream's state. A new stream has 0, and is given a slot of its own.
SLOT = "state.core.slot"


def resident(graph: PolicyGraph) -> dict[str, Field]:
    """The state that a device keeps from step to step."""
    kept = ["state", "core"], ["state", "frames"]
    return {name: x for name, x in graph.inputs.items() if name.split(".")[:2] in kept}


def with_slot(graph: PolicyGraph) -> dict[str, Field]:
    """The inputs of a device's runtime. The core's state is only there for segments to record."""
    frames = resident(graph).keys() - {"state.core"}
    return {k: x for k, x in graph.inputs.items() if k not in frames} | {SLOT: Field((), "int32")}
