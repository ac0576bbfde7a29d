"""Sample Factory's APPO."""

import common
import gymnasium as gym
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.train import make_runner


class Pong(gym.Env):
    """Many games as one environment of many agents, which is how it takes vector forms."""

    observation_space, action_space = common.PONG_OBSERVATION, common.PONG_ACTION
    is_multiagent = True

    def __init__(self, count: int, threads: int) -> None:
        self.num_agents, self._pong = count, common.Pong(count, threads)

    def reset(self, **kwargs):
        return self._pong.reset(), [{}] * self.num_agents

    def step(self, actions):
        return *self._pong.step(actions), [{}] * self.num_agents


def make(name, cfg=None, env_config=None, render_mode=None):
    return Pong(cfg.games, cfg.game_threads) if name == "pong" else common.make(name)


class Report(AlgoObserver):
    def __init__(self, folder: str) -> None:
        self._progress = common.Progress(folder)

    def on_training_step(self, runner, iteration) -> None:
        returns = runner.policy_avg_stats.get("reward", [[]])[0]
        mean = float(sum(returns) / len(returns)) if len(returns) >= 100 else None
        self._progress.trained(runner.env_steps.get(0, 0), mean)


def same_work(workload: str) -> dict:
    """The network and batches that every trainer has where rates are compared."""
    return {
        "rnn_type": "lstm",
        "rnn_size": common.CORE[workload],
        "nonlinearity": "relu",
        "encoder_mlp_layers": 64,
        "encoder_conv_architecture": "convnet_atari",
        "encoder_conv_mlp_layers": 512,
        "obs_scale": 255 if workload == "pong" else 1,
        "normalize_input": False,
        "normalize_returns": False,
        "rollout": common.LENGTH,
        "recurrence": common.LENGTH,
        "batch_size": common.BATCH,
        "num_epochs": 1,
        "batched_sampling": True,
        "decorrelate_envs_on_one_worker": False,
        "set_workers_cpu_affinity": False,
    }


def main() -> None:
    job = common.job()
    workload = job["workload"]
    settings = {"env": workload, "train_dir": job["folder"], "seed": job["seed"], "device": "cpu"}
    if not job["goal"]:  # A race is run on its authors' own settings.
        settings |= same_work(workload)
    settings |= job["layout"]
    arguments = [f"--{key}={value}" for key, value in settings.items()]
    parser, _ = parse_sf_args(arguments)
    parser.add_argument("--games", type=int)
    parser.add_argument("--game_threads", type=int, default=1)
    register_env(workload, make)
    _, runner = make_runner(parse_full_cfg(parser, arguments))
    runner.register_observer(Report(job["folder"]))
    runner.init()
    runner.run()


if __name__ == "__main__":
    main()
