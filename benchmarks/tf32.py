"""How far TF32 would move a trained policy from what its actors compute in float32.

A GPU in TF32 rounds both factors of each product to 10 bits and adds in float32. This does the
same to the policy's graph on the CPU, and plays both with one set of observations and actions.
"""

import argparse
import contextlib
import dataclasses
import json

import numpy as np

from r2d2.actor.evaluation import EvaluatorMaker
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.envs.choose import Purpose
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import TensorFlowRuntime
from r2d2.tools.load import open_trained

PRODUCTS = ("MatMul", "BatchMatMulV2", "Conv2D")


def rounded(graph: PolicyGraph) -> PolicyGraph:
    tf = import_tensorflow()
    with tf.Graph().as_default() as traced:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.graph_def), name="")
        for op in [op for op in traced.get_operations() if op.type in PRODUCTS]:
            for place, factor in enumerate(list(op.inputs)):
                bits = tf.bitwise.bitwise_and(tf.bitcast(factor, tf.int32) + 2**12, -(2**13))
                op._update_input(place, tf.bitcast(bits, tf.float32))
    return dataclasses.replace(graph, graph_def=traced.as_graph_def().SerializeToString())


def errors(run: str, steps: int) -> dict[str, dict[str, float]]:
    """Of each recorded extra. The rounded policy keeps its own memory all the way."""
    trained = open_trained(run)
    graph, config = trained.graph, trained.config
    exact, rough = TensorFlowRuntime(graph), TensorFlowRuntime(rounded(graph))
    for runtime in exact, rough:
        runtime.set_weights(trained.weights)
    with contextlib.closing(
        EvaluatorMaker(config.eval, range(8), 0, Purpose())(config.env)
    ) as evaluator:
        envs, found = (
            evaluator.envs,
            {name: [] for name in graph.outputs if name.startswith("extras.")},
        )
        inputs = {name: field.zeros(envs.count) for name, field in graph.inputs.items()}
        row, memory = envs.reset(list(range(envs.count))), {}
        for _ in range(steps):
            inputs |= {name: row[name] for name in inputs.keys() & row.keys()}
            ours, theirs = exact.run(inputs), rough.run(inputs | memory)
            for name, pairs in found.items():
                pairs.append((ours[name], theirs[name]))
            inputs |= {name: ours[f"next_{name}"] for name in inputs if name.startswith("state.")}
            memory = {name: theirs[f"next_{name}"] for name in inputs.keys() & {"state.core"}}
            row = envs.step([ours[leaf.name("env_action")] for leaf in graph.env.actions])
    result = {}
    for name, pairs in found.items():
        ours, theirs = np.moveaxis(np.array(pairs, float), 1, 0)
        gap = np.abs(ours - theirs)
        result[name] = {"size": np.abs(ours).mean(), "mean": gap.mean(), "most": gap.max()}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--steps", type=int, default=120)
    options = parser.parse_args()
    print(json.dumps(errors(options.run, options.steps)))
