# A2C on CartPole.
base: cartpole-impala
agent: {name: a2c}
optimizer:
  learning_rate: {start: 3e-3, end: 0}
stop: {env_steps: 450_000}
