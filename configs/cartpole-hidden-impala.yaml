# IMPALA on CartPole with its velocities hidden, which needs memory.
base: cartpole-impala
env:
  wrappers:
    - r2d2.envs.wrappers:KeepIndices: {indices: [0, 2]}
