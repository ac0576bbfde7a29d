# What each trainer installs, and the layouts tried for it. The fastest is the one compared.
# Under `solve`, a trainer may use any settings that get it to a solved CartPole sooner.
r2d2:
  cartpole:
    - {actors.count: 2, actors.envs: 384, learner.publish_every: 12, learner.threads: 1}
  pong:
    - {actors.count: 1, actors.envs: 32, actors.credits: 1, learner.publish_every: 2, learner.threads: 1}
    - {actors.count: 1, actors.envs: 32, actors.credits: 1, learner.publish_every: 2}
  solve:
    - {actors.count: 0, agent.name: ppo, actors.envs: 32, learner.epochs: 4, learner.minibatches: 1, optimizer.learning_rate: 3.0e-3}
sb3:
  install: [torch==2.13.0, sb3-contrib==2.9.2, ale-py==0.12.*]
  cartpole:
    - {envs: 32, threads: 1}
    - {envs: 256, threads: 1}
    - {envs: 256, threads: 2}
  pong:
    - {envs: 32, threads: 2}
    - {envs: 64, threads: 2}
  solve:
    - {envs: 32, threads: 1, settings: {learning_rate: 2.0e-3, n_epochs: 4}}
    - {envs: 8, threads: 1, settings: {learning_rate: 1.0e-3, n_epochs: 10, n_steps: 32, batch_size: 256, gae_lambda: 0.8, gamma: 0.98}}
sample_factory:
  install: [torch==2.13.0, sample-factory==2.1.1, ale-py==0.12.*]
  cartpole:
    - {num_workers: 1, num_envs_per_worker: 32, worker_num_splits: 1, serial_mode: true, async_rl: false}
    - {num_workers: 1, num_envs_per_worker: 256, worker_num_splits: 2, num_batches_per_epoch: 4}
    - {num_workers: 2, num_envs_per_worker: 128, worker_num_splits: 1, num_batches_per_epoch: 4}
  pong:
    - {num_workers: 1, num_envs_per_worker: 1, worker_num_splits: 1, games: 32, game_threads: 2, serial_mode: true, async_rl: false}
    - {num_workers: 1, num_envs_per_worker: 2, worker_num_splits: 2, games: 32}
  solve:
    - {num_workers: 1, num_envs_per_worker: 32, worker_num_splits: 1, serial_mode: true, async_rl: false, learning_rate: 2.0e-3, num_epochs: 2}
rllib:
  install: [torch==2.13.0, "ray[rllib]==2.61.*", ale-py==0.12.*]
  cartpole:
    - {runners: 1, envs: 32, learners: 0}
    - {runners: 2, envs: 32, learners: 0}
    - {runners: 1, envs: 32, learners: 1}
  pong:
    - {runners: 1, envs: 16, learners: 0}
  solve:
    - {runners: 1, envs: 32, learners: 0, settings: {lr: 2.0e-3, vf_loss_coeff: 0.05}}
