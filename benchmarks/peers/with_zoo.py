"""PPO and SAC of Stable-Baselines3 or of SBX, with the RL Zoo's settings for the task."""

import importlib
import json
import time
from functools import partial
from pathlib import Path

import common
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


class UntilGoal(BaseCallback):
    def __init__(self, job: dict) -> None:
        super().__init__()
        self._progress, self._goal = common.Progress(job["folder"], job["window"]), job["goal"]

    def _on_step(self) -> bool:
        returns = [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]
        self._progress.episodes(returns)
        mean = self._progress.trained(self.num_timesteps) if returns else None
        return mean is None or mean < self._goal


def main() -> None:
    job = common.job()
    layout, (_, agent) = job["layout"], common.TASKS[job["workload"]]
    torch.set_num_threads(layout["threads"])
    # Given an id, SB3 sets a render mode, in which LunarLander slowly simulates its exhaust.
    make = partial(common.make, job["workload"])
    envs = make_vec_env(make, layout["envs"], job["seed"])
    library = importlib.import_module(layout.get("library", "stable_baselines3"))
    algorithm = getattr(library, agent.upper())
    model = algorithm("MlpPolicy", envs, seed=job["seed"], **layout["settings"])
    model.learn(10**9, UntilGoal(job))
    mean, _ = evaluate_policy(model, make_vec_env(make, 10, 9000), 100)
    Path(job["folder"], "score.json").write_text(json.dumps({"mean_return": float(mean)}))
    time.sleep(60)  # The benchmark ends it.


if __name__ == "__main__":
    main()
