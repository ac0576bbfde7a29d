"""RLlib's IMPALA."""

import common
import gymnasium as gym
import ray
from ray.rllib.algorithms.impala import IMPALAConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig


class Pong(gym.Env):
    """RLlib takes images with their channels last, as floats."""

    observation_space = gym.spaces.Box(0, 1, (84, 84, 4), "float32")
    action_space = common.PONG_ACTION

    def __init__(self, config=None) -> None:
        self._pong = common.Pong(1, 1)

    def reset(self, **kwargs):
        return _image(self._pong.reset()), {}

    def step(self, action):
        frames, reward, terminated, truncated = self._pong.step(action)
        return _image(frames), float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}


def _image(frames):
    return frames[0].transpose(1, 2, 0).astype("float32") / 255


def main() -> None:
    job = common.job()
    layout, pong = job["layout"], job["workload"] == "pong"
    # Ray is told of more CPUs than there are, so that it places every layout.
    ray.init(address="local", num_cpus=8, include_dashboard=False, resources={"TPU": 0})
    # Its encoders have no dense layer after the convolutions; a 7 × 7 filter is the same sum.
    filters = [[32, 8, 4, "valid"], [64, 4, 2, "valid"], [64, 3, 1, "valid"], [512, 7, 1, "valid"]]
    network = DefaultModelConfig(
        fcnet_hiddens=[64],
        fcnet_activation="relu",
        conv_filters=filters if pong else None,
        use_lstm=True,
        lstm_cell_size=common.CORE[job["workload"]],
        max_seq_len=common.LENGTH,
        vf_share_layers=True,
    )
    algorithm = (
        IMPALAConfig()
        .environment(Pong if pong else "CartPole-v1", disable_env_checking=True)
        .env_runners(
            num_env_runners=layout["runners"],
            num_envs_per_env_runner=layout["envs"],
            rollout_fragment_length=common.LENGTH,
        )
        .learners(num_learners=layout["learners"])
        .training(
            train_batch_size_per_learner=common.BATCH,
            num_epochs=1,
            **layout.get("settings", {}),
        )
        .rl_module(model_config=network)
        .reporting(min_time_s_per_iteration=1)
        .debugging(seed=job["seed"])
        .build_algo()
    )
    progress = common.Progress(job["folder"])
    while True:
        result = algorithm.train()
        learned = result.get("learners", {}).get("__all_modules__", {})
        played = result.get("env_runners", {})
        print(played.get("num_env_steps_sampled_lifetime"), "steps sampled", flush=True)
        full = played.get("num_episodes_lifetime", 0) >= 100
        if steps := learned.get("num_env_steps_trained_lifetime"):
            progress.trained(steps, played.get("episode_return_mean") if full else None)


if __name__ == "__main__":
    main()
