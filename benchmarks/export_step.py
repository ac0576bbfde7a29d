"""Writes the train step as a GPU gets it, with a real batch, for run_step.py.

    python benchmarks/export_step.py OUT pong-impala [key=value ...]

OUT gets step.mlir (StableHLO), inputs.npz, and expected.npy: the step's report on this CPU.
"""

import argparse
import contextlib
import copy
from pathlib import Path

import numpy as np

from r2d2.config.load import load_config
from r2d2.ranks.group import Group
from r2d2.run.assembly.placement import place
from r2d2.run.start.resume import Origin

SHORT = ["actors.count=0", "eval.every=null", "replay.min_fill=1", "replay.capacity=20000"]
SHORT += ["replay.save=false", "learner.device=cpu", "learner.xla=false"]


def export(out: Path, source: str, overrides: list[str]) -> None:
    config, group = load_config(source, [*SHORT, *overrides]), Group()
    with contextlib.ExitStack() as stack:
        placement = place(config, group, 0, stack)

        import tensorflow as tf

        from r2d2.learner.stages import Execution
        from r2d2.learner.step import TrainStep
        from r2d2.networks.cores import unrolling
        from r2d2.run.assembly.assemble import assemble

        learner = assemble(config, group, placement, lambda _: None, 0, Origin(), stack, print)[0]
        stages, stager = learner.trainer.first, learner.trainer.first.stager
        here = copy.copy(stages)
        while not learner.feed.next(0).staged:
            pass
        staged = list(map(tf.constant, stager.packing.pack(stager.arrays(stager.latest))))
        stages.execution = Execution(xla=True, queued=True)  # As on a GPU.
        tf.config.experimental.enable_tensor_float_32_execution(True)
        train = TrainStep(stages).training()
        with unrolling(True):
            text = train.experimental_get_compiler_ir(staged)(stage="stablehlo")
            function = train.get_concrete_function(staged)
        # XLA takes the batch, and then each variable in the order that it was captured.
        variables = {id(variable.handle): variable for variable in function.variables}
        captured = [variables.get(id(tensor), tensor) for tensor in function.captured_inputs]
        out.mkdir(parents=True, exist_ok=True)
        (out / "step.mlir").write_text(text)
        np.savez_compressed(out / "inputs.npz", *(x.numpy() for x in [*staged, *captured]))
        np.save(out / "expected.npy", TrainStep(here).concrete().numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("config")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    export(options.out, options.config, options.overrides)
