"""Each cell of the table of features: a run shows the feature's effect, or is refused at its start.

The features that go together share a run, of which each column has two.
"""

import contextlib
import functools
import io
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import r2d2
from r2d2.config.agents import BUILT_IN
from r2d2.config.features import BY_KEY, SEQUENCES, Form
from r2d2.config.load import load_config, load_without_agent
from r2d2.envs.choose import make_streams
from r2d2.tools.features_page import page
from r2d2.tools.load import open_trained
from r2d2.tools.record import record_of
from tests.helpers import ROOT, TINY
from tests.run_folders import records

SMALL_ATARI = {"img_height": 12, "img_width": 12, "noop_max": 0, "use_fire_reset": False}
SIMULATORS = {
    Form.SINGLE: {"env.id": "tests.everything:Single"},
    Form.GAME: {"env.id": "tests.everything:Game"},
    Form.RESETTABLE: {"env.id": "tests.everything:resettable"},
    Form.BATCH: {"env.id": "tests.everything:Closed"},
    Form.ATARI: {
        "env.id": "ALE/Breakout-v5",
        "env.kwargs": SMALL_ATARI | {"max_num_frames_per_episode": 32},
    },
    Form.OFFLINE: {"env.id": "tests.everything:Game", "demos.ratio": 1},
}


def host(run):
    with contextlib.closing(make_streams(run.config.env, [0], 0)) as envs:
        return envs.host.apart


def logs(start):
    return lambda run: any(name.startswith(start) for name in run.metrics)


# For each feature: the run that it is in, its settings, and what shows that it has applied.
USES = {
    "env.time_limit": (0, {"env.time_limit": 3}, lambda run: run.episodes["length"] == 3),
    "env.action_repeat": (
        0,
        {"env.action_repeat": 2},
        lambda run: run.episodes["info/steps"] == 2 * run.episodes["length"],
    ),
    "env.wrappers": (
        0,
        {"env.wrappers": "tests.everything:marked"},
        lambda run: run.episodes["info/wrapped"] == 1,
    ),
    "env.controls": (0, {"env.controls": {"wind": 7}}, lambda run: run.episodes["info/wind"] == 7),
    "env.tasks": (
        0,
        {"env.tasks": {"one": {}, "other": {}}},
        lambda run: {"tasks/one/length", "tasks/other/length"} <= run.episodes.keys(),
    ),
    "env.curriculum": (
        0,
        {"env.curriculum": "progress", "env.tasks": {"one": {}, "other": {}}},
        logs("curriculum/"),
    ),
    "env.processes": (1, {"env.processes": True}, lambda run: host(run) == "process"),
    "env.threads": (0, {"env.threads": True}, lambda run: host(run) == "thread"),
    SEQUENCES: (0, {"env.kwargs.sequence": True}, lambda run: "observation.set" in run.inputs),
    "env.critic_keys": (
        0,
        {"env.critic_keys": "secret"},
        lambda run: (
            "observation.secret" not in run.inputs and "observation.desired_goal" in run.inputs
        ),
    ),
    "constraints": (
        0,
        {"constraints.lives.limit": 0.5},
        lambda run: run.metrics["constraints/lives/multiplier"] > 0,
    ),
    "goals.relabel": (
        1,
        {"goals.relabel": 4},
        lambda run: run.metrics["replay/steps"] > 2 * run.metrics["env_steps"] + 20,
    ),
    "players.policies": (
        0,
        {"players.policies": {"both": "*"}},
        lambda run: "policy both plays a, b" in run.said,
    ),
    "players.opponents": (0, {"players.opponents": "pool", "players.pool_every": 1}, logs("pool/")),
    "eval.against": (0, {"eval.against": "random"}, logs("evaluation/win_rate")),
    "log.episodes": (
        0,
        {"log.episodes": True},
        lambda run: list(run.folder.glob("episodes/*.npz")),
    ),
    "demos.ratio": (1, {"demos.ratio": 0.5}, lambda run: run.metrics["demos/share"] > 0),
    "replay.prefill": (
        1,
        {"replay.prefill": "prefill", "mix.fresh": 0},
        lambda run: "/prefill." in run.said,
    ),
    "optimizer.target_kl": (
        0,
        {"optimizer.target_kl": 1e-9},
        lambda run: any(x.get("pace/share", 1) < 1 for x in records(run.folder)),
    ),
    "filter.max_kl": (
        0,
        {
            "filter.max_kl": 1e-7,
            "learner.epochs": 3,
            "optimizer.learning_rate": 0.05,
            "learner.max_skips": 1000,
        },
        lambda run: run.metrics["dropped_by_kl"] > 0,
    ),
    "curiosity.kind": (0, {"curiosity.kind": "counts"}, logs("curiosity/")),
}
COLUMNS = [*Form, *BUILT_IN]
CELLS = [
    pytest.param(column, key, id=f"{getattr(column, 'name', column)}-{key}")
    for column in COLUMNS
    for key in sorted(USES, key=lambda key: USES[key][0])
]


def cell(column, key):
    """The form and the agent on which the cell is tried: its own, and another that allows it."""
    feature = BY_KEY[key]
    if column in BUILT_IN:
        return Form.GAME if Form.SINGLE in feature.forms else Form.SINGLE, column
    return column, "iql" if column == Form.OFFLINE else ["ppo", "r2d2"][USES[key][0]]


def allowed(form, agent, key):
    return form not in BY_KEY[key].forms and BY_KEY[key].agents(BUILT_IN[agent][0](name=agent))


def settings_for(form, agent, keys):
    settings = TINY | {"agent.name": agent, "network.core": "none", "actors.envs": 2}
    settings |= {"stop.updates": 12, "eval.episodes": 2, "log.every_seconds": 0, "demos.ratio": 0}
    settings |= {"goals.relabel": 0, "demos.validation": 0} | SIMULATORS[form]
    settings |= {"env.kwargs.box": True} if agent in ("sac", "naf") else {}
    for key in keys:
        settings |= USES[key][1]
    if form == Form.OFFLINE:
        settings["demos.ratio"] = 1
    if settings["demos.ratio"] or "replay.prefill" in settings:
        simulator = {k: x for k, x in settings.items() if k.startswith("env.")}
        simulator |= {"env.processes": False, "env.curriculum": "none"}
        for name in "demos", "prefill":
            record_of(load_without_agent(simulator, ()), 2, 0, Path(name), "npz")
        settings["demos.path"] = "demos"
    return settings


@functools.cache
def shared_run(form, agent, number):
    keys = [key for key, use in USES.items() if use[0] == number and allowed(form, agent, key)]
    folder, said = Path(tempfile.mkdtemp(dir=".")).resolve(), io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stderr(said):
        settings = settings_for(form, agent, keys)
        r2d2.train(settings, run_dir="run")
        metrics = {name: x for own in records("run") for name, x in own.items()}
        config, inputs = load_config(settings), open_trained("run").graph.first.inputs
    section = "evaluation/" if form == Form.OFFLINE else "episode/"
    episodes = {k.removeprefix(section): x for k, x in metrics.items() if k.startswith(section)}
    about = {"metrics": metrics, "episodes": episodes, "inputs": inputs, "said": said.getvalue()}
    return SimpleNamespace(folder=folder / "run", config=config, **about)


@pytest.mark.slow
@pytest.mark.parametrize(("column", "key"), CELLS)
def test_the_feature_applies_or_its_run_is_refused(column, key):
    form, agent = cell(column, key)
    if allowed(form, agent, key):
        assert USES[key][2](shared_run(form, agent, USES[key][0]))
        return
    # Atari has no way to ask for a Sequence.
    words = {(Form.ATARI, SEQUENCES): "sequence"}.get((form, key), key)
    with pytest.raises(r2d2.InputError) as refusal:
        r2d2.train(settings_for(form, agent, [key]), run_dir="run")
    assert words in str(refusal.value) and not Path("run").exists()


def test_every_feature_has_its_cells_and_its_row_on_the_page():
    assert USES.keys() == BY_KEY.keys()
    assert (ROOT / "docs/features.md").read_text() == page()


def test_the_default_relabelling_is_refused_where_it_would_be_off():
    for form in Form.GAME, Form.OFFLINE:
        with contextlib.chdir(tempfile.mkdtemp(dir=".")):
            settings = settings_for(form, "r2d2", []) | {"goals.relabel": None}
            settings |= SIMULATORS[Form.SINGLE] if form == Form.OFFLINE else {}
            with pytest.raises(r2d2.InputError, match=r"Set goals\.relabel=0"):
                r2d2.train(settings)
