# CASA on CartPole with its velocities hidden.
base: cartpole-hidden-impala
agent: {name: casa, normalize_advantages: true}
optimizer:
  learning_rate: {start: 3e-3, end: 0}
stop: {env_steps: 800_000}
