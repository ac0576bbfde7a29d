"""sb3-contrib's RecurrentPPO."""

import common
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize


class Dense(BaseFeaturesExtractor):
    def __init__(self, space) -> None:
        super().__init__(space, 64)
        self.layer = torch.nn.Linear(space.shape[0], 64)

    def forward(self, x):
        return torch.relu(self.layer(x))


class Pong(VecEnv):
    def __init__(self, count: int, threads: int) -> None:
        self._pong = common.Pong(count, threads)
        super().__init__(count, common.PONG_OBSERVATION, common.PONG_ACTION)

    def reset(self):
        return self._pong.reset()

    def step_async(self, actions) -> None:
        self._actions = actions

    def step_wait(self):
        frames, reward, terminated, truncated = self._pong.step(self._actions)
        return frames, reward, terminated | truncated, [{} for _ in reward]

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None


class Report(BaseCallback):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self._progress = common.Progress(folder)

    def _on_step(self) -> bool:
        ended = np.flatnonzero(self.locals["dones"])
        infos = [self.locals["infos"][env] for env in ended]
        self._progress.episodes(info["episode"]["r"] for info in infos if "episode" in info)
        return True

    def _on_rollout_start(self) -> None:  # Every step so far has been trained on.
        self._progress.trained(self.num_timesteps)


def main() -> None:
    job = common.job()
    layout, workload = job["layout"], job["workload"]
    torch.set_num_threads(layout["threads"])
    network = {
        "lstm_hidden_size": common.CORE.get(workload, 64),
        "shared_lstm": True,
        "enable_critic_lstm": False,
        "net_arch": [],
    }
    settings = {"n_steps": common.LENGTH, "batch_size": common.BATCH, "n_epochs": 1}
    if workload == "pong":
        envs, policy = Pong(layout["envs"], 2), "CnnLstmPolicy"
    else:
        envs = make_vec_env(lambda: common.make(workload), layout["envs"], job["seed"])
        policy, network["features_extractor_class"] = "MlpLstmPolicy", Dense
    if job["goal"]:
        envs = VecNormalize(envs)
    settings |= layout.get("settings", {})
    model = RecurrentPPO(policy, envs, policy_kwargs=network, seed=job["seed"], **settings)
    model.learn(10**9, Report(job["folder"]))


if __name__ == "__main__":
    main()
