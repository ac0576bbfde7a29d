"""sb3-contrib's RecurrentPPO on MinAtar's Breakout, with the network of our presets.

It has the environments, sequence length and learning rate of our IMPALA too.
"""

import json
import sys
import time
from pathlib import Path
from typing import TextIO

import gymnasium as gym
import minatar.gym
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

GAME, STEPS = "MinAtar/Breakout-v1", 1_000_000


class Conv(BaseFeaturesExtractor):
    def __init__(self, space: gym.Space) -> None:
        super().__init__(space, 128)
        self.conv, self.dense = torch.nn.Conv2d(space.shape[-1], 16, 3), torch.nn.Linear(1024, 128)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.dense(self.conv(x.permute(0, 3, 1, 2)).relu().flatten(1)).relu()


class Report(BaseCallback):
    """Writes the two fields of our metrics.jsonl that a curve needs."""

    def __init__(self, file: TextIO) -> None:
        super().__init__()
        self._file = file

    def _on_step(self) -> bool:
        if self.n_calls % 500 == 0:
            mean = float(np.mean([episode["r"] for episode in self.model.ep_info_buffer]))
            record = {"env_steps": self.num_timesteps, "train_return": mean}
            print(json.dumps(record), file=self._file, flush=True)
        return True


def main() -> None:
    seed, folder = int(sys.argv[1]), Path(sys.argv[2])
    minatar.gym.register_envs()
    torch.set_num_threads(1)
    network = {"features_extractor_class": Conv, "lstm_hidden_size": 64, "net_arch": []}
    network |= {"shared_lstm": True, "enable_critic_lstm": False}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        make_vec_env(GAME, 32, seed),
        policy_kwargs=network,
        seed=seed,
        n_steps=20,
        batch_size=320,
        n_epochs=3,
        learning_rate=1e-3,
        ent_coef=0.01,
    )
    began = time.monotonic()
    with (folder / "metrics.jsonl").open("w") as file:
        model.learn(STEPS, Report(file))
    result = {"env_steps": model.num_timesteps, "seconds": time.monotonic() - began}
    score, _ = evaluate_policy(model, make_vec_env(GAME, 10, 9000), 100, deterministic=False)
    print(json.dumps(result | {"score": float(score)}))


if __name__ == "__main__":
    main()
