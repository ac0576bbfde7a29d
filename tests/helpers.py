"""The settings of small runs on toy environments."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
TOYS = ROOT / "tests" / "toys.py"

# Small, serial, and without the seconds that XLA and the ONNX conversion take.
TINY = {
    "agent.name": "impala",
    "actors.count": 0,
    "actors.envs": 4,
    "actors.runtime": "tensorflow",
    "learner.batch_size": 4,
    "learner.epochs": 1,
    "learner.minibatches": 1,
    "learner.xla": False,
    "network.head_size": 0,
    "network.hidden": [8],
    "network.core_size": 8,
    "optimizer.name": "adam",
    "sequence.length": 6,
    "replay.ratio": 4,
    "replay.min_fill": 48,
    "eval.every": None,
    "eval.episodes": 4,
}


def toy(name, **settings):
    """A config's mapping. Two underscores in a keyword stand for a dot."""
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return TINY | {"env.id": name if "-v" in name else f"{TOYS}:{name}"} | changes


def raw_toy(name, **settings):
    """For a comparison with a reference: in the task's own units, and with nothing scheduled."""
    units = {f"env.normalize_{x}": False for x in ("observations", "images", "rewards")}
    return toy(name, **{"stop.updates": 10**6} | units | settings)


def habit(name, kwargs=None, **settings):
    """As `toy`, for an environment of habits.py."""
    own = {"env.id": f"{ROOT}/tests/habits.py:{name}", "env.kwargs": kwargs or {}}
    return (
        toy("", network__core="none") | own | {k.replace("__", "."): x for k, x in settings.items()}
    )
