# IMPALA with an LSTM on CartPole.
env:
  id: CartPole-v1
  reward_scale: 0.1
agent:
  name: impala
actors:
  count: 1
optimizer:
  learning_rate: {start: 2e-3, end: 0, steps: 700_000}
stop:
  env_steps: 700_000
