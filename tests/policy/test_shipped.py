"""What is shipped acts as what was scored."""

import json

import numpy as np
import pytest
import tensorflow as tf

import r2d2
from r2d2.cli.main import main
from r2d2.envs.wrappers import ActionRepeat
from r2d2.policy.runtime import import_onnxruntime
from tests.habits import Coin, Forbidding
from tests.helpers import habit, toy

TYPES = {"tensor(float)": "float32", "tensor(int32)": "int32", "tensor(int64)": "int64"}


def exports(run, rows=1):
    """Functions from a step's inputs to its actions, which carry their own state."""
    assert [main(["export", run, f"--out={name}"]) for name in ("policy.onnx", "saved")] == [0, 0]
    session, saved = (
        import_onnxruntime().InferenceSession("policy.onnx"),
        tf.saved_model.load("saved"),
    )
    names = [x.name for x in session.get_outputs()]

    def carrying(step):
        states = (x for x in session.get_inputs() if x.name.startswith("state."))
        state = {x.name: np.zeros([rows, *x.shape[1:]], TYPES[x.type]) for x in states}

        def act(**inputs):
            outputs = step(state | {name: np.array([x] * rows) for name, x in inputs.items()})
            state.update({name: outputs[f"next_{name}"] for name in state})
            return np.asarray(outputs["env_action"])

        return act

    onnx = carrying(lambda x: dict(zip(names, session.run(names, x), strict=True)))
    return [onnx, carrying(saved.step)], session


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        habit("Coin"),
        habit("Coin", agent__name="r2d2", agent__eval_epsilon=0.5),
        toy("Pendulum-v1", network__core="none", eval__at_end=False),
    ],
    ids=["logits", "epsilon", "gaussian"],
)
def test_by_default_an_export_samples_as_evaluation_does(settings):
    r2d2.train(settings | {"actors.runtime": "onnx", "stop.updates": 1}, run_dir="a")
    seen = np.zeros(3 if "Pendulum" in settings["env.id"] else 1, np.float32)
    policy = r2d2.load_policy("a", seed=0)
    expected = [policy.reset() or policy.act(seen) for _ in range(400)]
    for act in exports("a", 4000)[0]:
        first, second = (act(observation=seen, reward=np.float32(0), first=True) for _ in range(2))
        assert np.std(expected) > 0.3 and (first != second).any()
        assert (first.mean(), first.std()) == pytest.approx(
            (np.mean(expected), np.std(expected)), abs=0.15
        )


class Shifting(Coin):
    """Its mask changes now and then, and what it pays varies."""

    def __init__(self):
        super().__init__()
        self.action_space, self.taken = Forbidding("").action_space, []

    def about(self):
        return {"action_mask": np.arange(3) != (self.calls > 3) + (self.calls > 8)}

    def step(self, action):
        self.taken.append(int(action))
        shown, _, *rest = super().step(action)
        return shown.astype(np.float32), np.float32(self.np_random.normal(0, 3)), *rest


@pytest.mark.slow
def test_a_policy_repeats_actions_as_its_run_did():
    settings = toy("", env__action_repeat=3, eval__greedy=True, optimizer__learning_rate=0.3)
    settings |= {"env.id": f"{__file__}:Shifting", "actors.runtime": "onnx", "stop.updates": 3}
    r2d2.train(settings | {"agent.name": "r2d2"}, run_dir="a")

    def played(act, repeat):
        env = Shifting()
        wrapped = ActionRepeat(env, repeat, "action_mask")
        for seed in range(12):
            (seen, info), reward, first, ended = wrapped.reset(seed=seed), 0, True, False
            while not ended:
                action = act(np.float32(seen), np.float32(reward), first, info["action_mask"])
                (seen, reward, ended, _, info), first = wrapped.step(action), False
        return env.taken

    def loaded(policy):
        return lambda seen, paid, first, mask: (
            (first and policy.reset()) or policy.act(seen, paid, mask=mask)
        )

    stepwise = r2d2.load_policy("a")
    stepwise._predictor._repeat = 1  # It then decides on every call.
    expected = played(loaded(stepwise), 3)
    assert len(set(expected)) > 1 and played(loaded(r2d2.load_policy("a")), 1) == expected
    runtimes, session = exports("a")
    for act in runtimes:

        def exported(seen, paid, first, mask, act=act):
            return act(observation=seen, reward=paid, first=first, mask=mask[None])[0]

        assert played(exported, 1) == expected
    about = json.loads(session.get_modelmeta().custom_metadata_map["r2d2"])
    assert about["env.action_repeat"] == 3


@pytest.mark.parametrize("reads", [True, False])
def test_an_input_that_the_policy_reads_cannot_be_left_out(reads):
    settings = habit("Forbidding", {"how": "method"}, network__previous_reward=reads)
    r2d2.train(settings | {"stop.updates": 1}, run_dir="a")
    policy, mask = r2d2.load_policy("a"), [1, 1, 0]
    with pytest.raises(r2d2.InputError, match=r"mask=env\.action_masks"):
        policy.act([0], info={})  # The simulator's own `info` has none.
    assert policy.act([0], mask=mask) < 2
    if reads:
        with pytest.raises(r2d2.InputError, match="reads the reward"):
            policy.act([0], mask=mask)
    assert policy.act([0], 1 if reads else None, mask=mask) < 2
