# Recurrent PPO on CartPole with its velocities hidden.
base: cartpole-hidden-impala
agent: {name: ppo}
sequence: {burn_in: 4}
optimizer:
  learning_rate: {start: 3e-3, end: 0}
stop: {env_steps: 300_000}
