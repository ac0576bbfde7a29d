"""rl_games's PPO on EnvPool's Hopper, with the settings that it ships for that."""

import time
from pathlib import Path

import common
import rl_games
import yaml
from rl_games.common.algo_observer import AlgoObserver
from rl_games.torch_runner import Runner


class UntilGoal(AlgoObserver):
    def __init__(self, job: dict) -> None:
        self._progress, self._job = common.Progress(job["folder"], job["window"]), job

    def after_init(self, algo) -> None:
        self._algo = algo

    def process_infos(self, infos, done_indices) -> None:
        """It comes before the returns of the episodes that have ended are cleared."""
        self._progress.episodes(self._algo.current_rewards[done_indices].flatten().tolist())

    def after_print_stats(self, frame, epoch_num, total_time) -> None:
        mean = self._progress.trained(frame)
        if mean is not None and mean >= self._job["goal"]:
            time.sleep(60)  # The benchmark ends it.


def main() -> None:
    job = common.job()
    file = Path(rl_games.__file__).with_name("configs") / "mujoco/hopper_envpool.yaml"
    settings = yaml.safe_load(file.read_text())
    layout, config = job["layout"], settings["params"]["config"]
    settings["params"] |= {"seed": job["seed"], "torch_threads": layout["threads"]}
    config |= {"device": "cpu", "train_dir": job["folder"], "max_epochs": 10**6}
    config |= layout.get("settings", {})
    config["env_config"] = {"env_name": "Hopper-v5", "env_type": "gymnasium", "seed": job["seed"]}
    runner = Runner(UntilGoal(job))
    runner.load(settings)
    runner.run({"train": True})


if __name__ == "__main__":
    main()
