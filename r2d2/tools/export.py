"""Exports a trained policy, with a record of what its run did around it."""

import re
from pathlib import Path
from typing import Any

from r2d2.config.layers import Overrides
from r2d2.config.shareable import shareable
from r2d2.errors import InputError
from r2d2.files.paths import new_output
from r2d2.policy.export import Exported
from r2d2.tools.load import open_trained

_AROUND = ("id", "kwargs", "wrappers", "action_repeat")
# Any ending but a version's, a date's or a SavedModel's own names a type of file.
_FILE_TYPE = re.compile(r"(?i)\.(?!v\d+$|saved_?model$|tf$)[a-z][a-z0-9]*")


def export(
    run: str | Path,
    out: str | Path,
    overrides: Overrides = (),
    best: bool = False,
    greedy: bool | None = None,
    policy: str | None = None,
    inspect: bool = False,
) -> str:
    """As `r2d2 export`. Gives a text that says how to call the result."""
    out = Path(out)
    if _FILE_TYPE.fullmatch(out.suffix) and out.suffix.lower() != ".onnx":
        raise InputError(
            f"r2d2 writes no {out.suffix} file. Give --out {out.stem}.onnx, or --out {out.stem} "
            "for a SavedModel's folder, and convert that."
        )
    new_output(out, "--out")
    trained = open_trained(run, overrides, best, plays=False, inspect=inspect)
    config, (graph, weights) = trained.config, trained.one(policy, "--policy")
    takes_best = config.eval.greedy if greedy is None else greedy
    noise = "none" if takes_best else "drawn" if greedy is None else "given"
    exported = Exported(graph, weights, noise, config.env.action_repeat)
    env: dict[str, Any] = shareable(config)["env"]
    exported.write(out, {"greedy": takes_best} | {f"env.{key}": env[key] for key in _AROUND})
    how = "takes the best action" if takes_best else "samples"
    lines = [f"Wrote {trained.label} to {out}. It {how}."]
    for side, fields in ("in ", exported.inputs), ("out", exported.outputs):
        lines += [f"  {side} {name:32} {field.describe('batch')}" for name, field in fields.items()]
    lines.append("Start each state.* at zero, then feed next_state.* back. Set `first` on a reset.")
    if (repeat := config.env.action_repeat) > 1:
        lines.append(f"Call it on every step: it applies env.action_repeat={repeat} itself.")
    if names := [Path(name).name for wrapper in config.env.wrappers for name in wrapper]:
        lines.append(f"It needs the simulator inside the run's wrappers: {', '.join(names)}.")
    if config.env.names_atari:
        lines.append("It needs single frames from ale_py's AtariVectorEnv, with stack_num=1.")
    return "\n".join(lines)
