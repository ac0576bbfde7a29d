"""Measure a config's speed, beside that of each of its parts alone."""

import argparse
import json

from r2d2.cli.arguments import CONFIG_HELP, add_overrides, at_least, name_and_overrides
from r2d2.messages import show

_ROWS = {
    "pipeline": "whole pipeline",
    "environments_alone": "environments alone, one actor's",
    "inference_alone": "inference alone, one actor's",
    "actor_alone": "one actor alone, with inference",
    "learner_alone": "learner alone",
    "cpu_limit": "limit, by the parts' CPU time",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help=CONFIG_HELP)
    add_overrides(parser)
    parser.add_argument("--seconds", type=at_least(1), default=10, help="for the whole pipeline")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.bench import bench

    config, overrides = name_and_overrides(options.config, options.overrides)
    result = bench(config or {}, overrides, options.seconds)
    if result is None:
        return
    if options.json:
        show(json.dumps(result))
        return
    show(f"{'':32}{'steps/s':>10}{'frames/s':>10}")
    for key, label in _ROWS.items():
        if result.get(key):
            show(f"{label:32}{result[key]:10,.0f}{result[key] * result['frames_per_step']:10,.0f}")
    updates, alone = result["updates_per_second"], result["learner_updates_per_second"]
    show(f"Updates per second: {updates:.3g}, and {alone:.3g} for the learner alone.")
    show(f"A train step takes {1e3 * result['step_seconds']:.3g} ms on {result['device']}.")
    if "inference_device" in result:
        show(f"Inference alone was timed on {result['inference_device']}.")
    if "actor_cores_needed" in result:
        show(f"It takes {result['actor_cores_needed']:.1f} cores of actors to keep a learner busy.")
    if "allreduce_share" in result:
        show(f"Allreduce takes {result['allreduce_share']:.0%} of a step.")
    show(f"The learner waits for data {result['waiting_for_data']:.0%} of the time.")
    show(f"The limit is the {result['bottleneck']}. {result['advice']}")
