"""PufferLib's PuffeRL."""

import ast
import configparser
import contextlib
from functools import partial
from pathlib import Path

import common
import pufferlib
import pufferlib.emulation
import pufferlib.models
import pufferlib.vector
import torch
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from pufferlib.pufferl import PuffeRL


def make(workload: str, buf=None, seed=0):
    env = pufferlib.EpisodeStats(common.make(workload))
    return pufferlib.emulation.GymnasiumPufferEnv(env=env, buf=buf, seed=seed)


class Batch(pufferlib.PufferEnv):
    """Gymnasium's NumPy batch of CartPoles, in PufferLib's native form."""

    def __init__(self, num_envs: int, buf=None, seed=0) -> None:
        self._envs, self.num_agents = CartPoleVectorEnv(num_envs), num_envs
        self.single_observation_space = self._envs.single_observation_space
        self.single_action_space = self._envs.single_action_space
        super().__init__(buf)

    def reset(self, seed=None):
        self.observations[:] = self._envs.reset(seed=seed)[0]
        return self.observations, []

    def step(self, actions):
        buffers = self.observations, self.rewards, self.terminals, self.truncations
        for buffer, values in zip(buffers, self._envs.step(actions), strict=False):
            buffer[:] = values
        return *buffers, []

    def close(self) -> None:
        self._envs.close()


def its_own_settings() -> dict:
    parser = configparser.ConfigParser()
    parser.read(Path(pufferlib.__file__).with_name("config") / "default.ini")
    settings = dict(parser["train"])
    for key, text in settings.items():
        with contextlib.suppress(ValueError, SyntaxError):
            settings[key] = ast.literal_eval(text)
    return settings


def main() -> None:
    job = common.job()
    layout, progress = job["layout"], common.Progress(job["folder"])
    torch.set_num_threads(layout["threads"])
    torch.manual_seed(job["seed"])
    settings = its_own_settings() | {"device": "cpu", "use_rnn": True, "env": job["workload"]}
    settings |= {"seed": job["seed"], "data_dir": job["folder"], "checkpoint_interval": 10**9}
    size = 128
    if not job["goal"]:
        size = common.CORE[job["workload"]]
        settings |= {"bptt_horizon": common.LENGTH, "minibatch_size": common.BATCH}
        settings |= {"optimizer": "adam", "learning_rate": 2e-3}
    settings |= layout.get("settings", {})
    backend = getattr(pufferlib.vector, layout.get("backend", "Serial"))
    creator, sizes = partial(make, job["workload"]), layout["vector"]
    if job["workload"] == "batch":
        creator, sizes = partial(Batch, **sizes), {"num_envs": 1}
    envs = pufferlib.vector.make(creator, backend=backend, **sizes)
    policy = pufferlib.models.Default(envs.driver_env, size)
    pufferlib.pufferl.ADVANTAGE_CUDA = False
    PuffeRL.print_dashboard = lambda *args, **kwargs: None
    trainer = PuffeRL(
        settings, envs, pufferlib.models.LSTMWrapper(envs.driver_env, policy, size, size)
    )
    while True:
        progress.episodes(trainer.evaluate().pop("episode_return", []))
        trainer.train()
        progress.trained(trainer.global_step)


if __name__ == "__main__":
    main()
