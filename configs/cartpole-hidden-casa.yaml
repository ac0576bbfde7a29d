# CASA on CartPole with its velocities hidden.
base: cartpole-hidden-impala
agent: {name: casa, trace_decay: 0.95, normalize_advantages: true}
optimizer:
  learning_rate: {start: 3e-3, end: 0}
stop: {env_steps: 500_000}
