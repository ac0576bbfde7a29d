import numpy as np
import pytest

import r2d2
from tests.helpers import toy
from tests.parts import pipeline
from tests.processes import GLOO, loopback_only, overrides
from tests.processes import r2d2 as command
from tests.run_folders import records, summary

# At this rate, a step that older weights had chosen would show in the ratios.
A2C = toy("Counting", agent__name="a2c", optimizer__learning_rate=0.02, log__every_seconds=0)
A2C |= {"network.core": "none", "stop.updates": 30}


def assert_no_lag(run):
    trained = [record for record in records(run) if "policy/lag" in record]
    assert len(trained) > 20 and {record["policy/lag"] for record in trained} == {0}
    # The first batch was made before the normalizers had any statistics.
    assert max(record["policy/log_ratio"] for record in trained[1:]) < 1e-4
    assert summary(run)["trained_steps"] == summary(run)["env_steps"]


def test_every_step_is_chosen_by_the_weights_that_train_on_it():
    r2d2.train(A2C | {"network.core": "lstm", "env.processes": True}, run_dir="a")
    assert_no_lag("a")


def test_a_segment_starts_from_the_row_where_the_one_before_ended():
    with pipeline(A2C | {"sequence.burn_in": 2, "env.frame_stack": 2}) as parts:
        spec = parts.stager.spec
        cuts = [parts.learner.actors.next_rollout(0).segments for _ in range(6)]
    rows = {
        name: np.concatenate([cut[name][:, spec.lead : -1] for cut in cuts], 1)
        for name in ("observation", "action.discrete", "first")
    }
    went_on, shown = ~rows["first"][:, 1:], rows["observation"]
    assert (np.diff(shown[..., 2])[went_on] == 1).all()
    # The environment shows the action that it was given.
    assert (shown[:, 1:, 3] == rows["action.discrete"][:, :-1, 0] + 5)[went_on].all()


@pytest.mark.cluster
def test_two_ranks_with_actors_on_ray_stay_in_lockstep():
    settings = A2C | {"actors.count": 2, "actors.runtime": "onnx"}
    command("train", *overrides(settings), "--run-dir", "a", prefix=[*loopback_only(), *GLOO])
    assert_no_lag("a")
