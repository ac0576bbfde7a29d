"""The table of conventions, against every kind of simulator and against datasets."""

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import r2d2
from r2d2.cli.main import main
from r2d2.config.environment import EnvSettings
from r2d2.data.datasets import read_episodes
from r2d2.data.spaces import describe
from tests.helpers import TINY
from tests.kinds import KINDS
from tests.parts import episodes_of

every_kind = pytest.mark.parametrize("kind", KINDS)


def outcomes(kind, habits, **settings):
    own = KINDS[kind] | settings
    found = episodes_of(own.pop("id"), 1, 40, kwargs=habits, **own)[1]
    assert len(found) > 2
    return found


@every_kind
@pytest.mark.parametrize("mask", ["info", "observation", "method", "additive"])
def test_a_mask_is_obeyed(kind, mask):
    assert {x.total for x in outcomes(kind, {"mask": mask})} == {4}


@every_kind
@pytest.mark.parametrize("mask", ["info", "observation"])
def test_another_trainers_mask_is_refused_until_it_is_named(kind, mask):
    habits = {"mask": mask, "key": "legal_actions"}
    with pytest.raises(r2d2.InputError, match=r"env\.mask_key=legal_actions"):
        outcomes(kind, habits)
    assert {x.total for x in outcomes(kind, habits, mask_key="legal_actions")} == {4}


@every_kind
def test_success_is_read_under_both_names(kind):
    for key, expected in ("is_success", 1), ("success", 1), ("other", None):
        assert {x.success for x in outcomes(kind, {"success": key})} == {expected}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "turns"])  # It returns none.
def test_gyms_old_step_is_refused_with_the_new_one(kind):
    with pytest.raises(r2d2.InputError, match="terminated, truncated, info"):
        outcomes(kind, {"old": True})


SPACES = {"observation_space": spaces.Discrete(3), "action_space": spaces.Discrete(3)}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """Makes one in which the action is the observation. `infos` is a function of the masks."""

    def make(infos):
        cues = np.random.default_rng(0).integers(3, size=(20, 9))
        ends = {"terminations": [False] * 7 + [True], "truncations": [False] * 8}
        episodes = [
            EpisodeBuffer(
                observations=x, actions=x[:8], rewards=[1.0] * 8, infos=infos(np.eye(3)[x]), **ends
            )
            for x in cues
        ]
        minari.create_dataset_from_buffers("cues-v0", episodes, **SPACES)
        return tmp_path / "cues-v0"

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return make


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rows", [slice(None), slice(1, None), slice(-1)])
@pytest.mark.parametrize("offset", [0, -1])  # The second is added to logits.
def test_a_datasets_masks_are_of_their_own_observations(rows, offset, dataset):
    path = dataset(lambda masks: {"action_mask": masks[rows] + offset})
    spec = describe(*SPACES.values(), EnvSettings(), True)
    for episode in read_episodes(path, spec, EnvSettings()):
        cues, masks = episode.observations["observation"], episode.observations["mask"][:, 0]
        np.testing.assert_array_equal(masks[rows], np.eye(3)[cues][rows])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_that_states_its_spaces_needs_no_simulator(dataset, capsys):
    settings = TINY | {"agent.name": "bc", "network.core": "none", "optimizer.learning_rate": 0.1}
    settings |= {"demos.path": dataset(lambda masks: {"legal_actions": masks}), "stop.updates": 40}
    with pytest.raises(r2d2.InputError, match=r"env\.mask_key=legal_actions"):
        r2d2.train(settings)
    assert r2d2.train(settings | {"env.mask_key": None}, run_dir="a")["eval_return"] is None
    policy = r2d2.load_policy("a", greedy=True)
    assert [policy.act(cue, 1) for cue in (2, 0, 1)] == [2, 0, 1]
    assert main(["eval", "a"]) == 2 and "env.id is missing" in capsys.readouterr().err
