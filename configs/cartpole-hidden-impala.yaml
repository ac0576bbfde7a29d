# IMPALA on CartPole with its velocities hidden, which needs memory.
base: cartpole-impala
env:
  wrappers:
    - r2d2.envs.wrappers:KeepIndices: {indices: [0, 2]}
optimizer:
  learning_rate: {start: 3e-3, end: 0, steps: 2_000_000}
stop:
  env_steps: 2_000_000
