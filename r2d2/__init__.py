"""A distributed trainer for recurrent reinforcement-learning agents."""

import importlib
from typing import Any

# Loaded on first use, so that `import r2d2` is quick and loads neither TensorFlow nor Ray.
_PUBLIC = {
    "train": "r2d2.run.train",
    "Model": "r2d2.tools.model",
    "export": "r2d2.tools.export",
    "record": "r2d2.tools.record",
    "estimate": "r2d2.tools.estimate",
    "compare": "r2d2.tools.compare",
    "report": "r2d2.tools.reports.report",
    "evaluate": "r2d2.tools.evaluate",
    "load_policy": "r2d2.tools.load",
    "Policy": "r2d2.policy.policy",
    "InputError": "r2d2.errors",
    "RunError": "r2d2.errors",
    "AgentSettings": "r2d2.config.agent_base",
    "setting": "r2d2.config.fields",
    "Scalar": "r2d2.config.schedule",
    "Agent": "r2d2.agents.agent",
    "WeightGroup": "r2d2.agents.agent",
    "Loss": "r2d2.data.batch",
    "Term": "r2d2.terms.term",
    "TermSettings": "r2d2.config.terms",
    "Addition": "r2d2.terms.term",
    "Network": "r2d2.networks.network",
    "Normalizer": "r2d2.networks.normalizer",
    "LSTM": "r2d2.networks.cores",
    "GRU": "r2d2.networks.cores",
    "Batch": "r2d2.data.batch",
    "n_step_returns": "r2d2.losses.returns",
    "vtrace": "r2d2.losses.returns",
    "Core": "r2d2.networks.cores",
    "Distribution": "r2d2.networks.distributions",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'r2d2' has no attribute {name!r}")
    if _PUBLIC[name].startswith(("r2d2.agents.", "r2d2.losses.", "r2d2.networks.", "r2d2.terms.")):
        importlib.import_module("r2d2.devices.tensorflow_start").import_tensorflow()
    return getattr(importlib.import_module(_PUBLIC[name]), name)
