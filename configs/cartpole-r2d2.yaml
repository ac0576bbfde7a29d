# R2D2 on CartPole. It stops when an evaluation solves the task.
env:
  id: CartPole-v1
  reward_scale: 0.1
agent:
  name: r2d2
actors:
  count: 1
sequence:
  burn_in: 5
eval:
  every: 250
  episodes: 32
stop:
  score: 495
  seconds: 280
