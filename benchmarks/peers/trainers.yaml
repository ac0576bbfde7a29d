# What each trainer installs, and the layouts tried for it. The fastest is the one compared.
# In a race, ours has its defaults, and a peer its authors' own settings.
r2d2:
  cartpole:
    - {stop.env_steps: 10_000_000}
  batch:
    - {stop.env_steps: 10_000_000, env.native: true}
  pong:
    - {actors.count: 1, actors.envs: 32, actors.credits: 1, learner.publish_every: 2, learner.threads: 1}
    - {actors.count: 1, actors.envs: 32, actors.credits: 1, learner.publish_every: 2}
  solve:
    - {}
  breakout:
    - {}
  lander:
    - {}
  pendulum:
    - {}
  hopper:
    - {stop.env_steps: 10_000_000}
  cheetah:
    - {}
r2d2_linear:
  script: r2d2
  batch:
    - {stop.env_steps: 10_000_000, network.core: linear, env.native: true}
pufferlib:
  install: [torch==2.13.0, numpy<2, gymnasium==0.29.1, pettingzoo==1.24.1, gym, shimmy<2, psutil, pynvml, rich,
    rich_argparse, imageio, pyro-ppl, scipy, heavyball<2, minatar==1.0.*, setuptools<80, wheel]
  cartpole:
    - {threads: 1, vector: {num_envs: 256}, settings: {minibatch_size: 5120}}
    - {threads: 2, vector: {num_envs: 256}, settings: {minibatch_size: 5120}}
    - {threads: 2, vector: {num_envs: 1024}, settings: {minibatch_size: 10240}}
    - {threads: 1, backend: Multiprocessing, vector: {num_envs: 512, num_workers: 2, batch_size: 256}, settings: {minibatch_size: 5120}}
  batch:
    - {threads: 1, vector: {num_envs: 1024}, settings: {minibatch_size: 5120}}
    - {threads: 2, vector: {num_envs: 1024}, settings: {minibatch_size: 2560}}
    - {threads: 2, vector: {num_envs: 1024}, settings: {minibatch_size: 5120}}
    - {threads: 2, vector: {num_envs: 4096}, settings: {minibatch_size: 10240}}
  solve:  # Its settings for classic control, with as many environments as its minibatch needs.
    - {threads: 2, vector: {num_envs: 128}, settings: {total_timesteps: 500_000}}
  breakout:
    - {threads: 2, vector: {num_envs: 128}}
sb3:
  install: [torch==2.13.0, sb3-contrib==2.9.2, ale-py==0.12.*]
  cartpole:
    - {envs: 256, threads: 1}
  pong:
    - {envs: 32, threads: 2}
    - {envs: 64, threads: 2}
  solve:  # The RL Zoo's.
    - {envs: 8, threads: 1, settings: {learning_rate: 1.0e-3, n_epochs: 10, n_steps: 32, batch_size: 256, gae_lambda: 0.8, gamma: 0.98}}
zoo:
  install: [torch==2.13.0, stable-baselines3==2.9.*, box2d, pygame-ce]
  lander:
    - {envs: 16, threads: 1, settings: {n_steps: 1024, batch_size: 64, n_epochs: 4, gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01}}
  pendulum:
    - {envs: 1, threads: 1, settings: {learning_rate: 1.0e-3}}
    - {envs: 1, threads: 2, settings: {learning_rate: 1.0e-3}}
sbx:
  script: zoo
  install: [torch==2.13.0, sbx-rl==0.28.*, "gymnasium[mujoco]"]
  cheetah:
    - {library: sbx, envs: 1, threads: 1, settings: {learning_starts: 10_000}}
rl_games:
  install: [torch==2.13.0, rl-games==1.6.5, envpool==1.2.5]
  hopper:  # On two cores, its default of compiling makes it slower.
    - {threads: 1, settings: {torch_compile: false}}
sample_factory:
  install: [torch==2.13.0, sample-factory==2.1.1, ale-py==0.12.*, minatar==1.0.*]
  cartpole:
    - {num_workers: 1, num_envs_per_worker: 32, worker_num_splits: 1, serial_mode: true, async_rl: false}
    - {num_workers: 1, num_envs_per_worker: 256, worker_num_splits: 2, num_batches_per_epoch: 4}
    - {num_workers: 2, num_envs_per_worker: 128, worker_num_splits: 1, num_batches_per_epoch: 4}
  pong:
    - {num_workers: 1, num_envs_per_worker: 1, worker_num_splits: 1, games: 32, game_threads: 2, serial_mode: true, async_rl: false}
    - {num_workers: 1, num_envs_per_worker: 2, worker_num_splits: 2, games: 32}
  solve:  # From its example for CartPole.
    - {num_workers: 2, num_envs_per_worker: 20, use_rnn: false, recurrence: 1, batch_size: 512, reward_scale: 0.1, policy_workers_per_policy: 1}
  breakout:
    - {num_workers: 2, num_envs_per_worker: 20}
rllib:
  install: [torch==2.13.0, "ray[rllib]==2.61.*", ale-py==0.12.*]
  cartpole:
    - {runners: 1, envs: 32, learners: 0}
    - {runners: 2, envs: 32, learners: 0}
    - {runners: 1, envs: 32, learners: 1}
  pong:
    - {runners: 1, envs: 16, learners: 0}
