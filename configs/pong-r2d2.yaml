# R2D2 on Pong with the paper's settings. It needs a GPU and many cores to finish.
base: _r2d2-as-published.yaml
env:
  id: ALE/Pong-v5
  kwargs: {repeat_action_probability: 0.0, use_fire_reset: false}
agent:
  name: r2d2
  discount: 0.997
  n_steps: 5
  target_every: 2500
  epsilon: 0.4
network:
  torso: dqn
  core_size: 512
  head_size: 512
actors:
  envs: 16
learner:
  batch_size: 64
optimizer:
  # The paper's Adam has ε = 1e-3 on a loss summed over 80 steps. We take their mean.
  learning_rate: 1e-4
  epsilon: 1.25e-5
  clip_norm: null
sequence:
  burn_in: 40
  length: 80
  stride: 40
replay:
  capacity: 4_000_000  # 100,000 sequences
  min_fill: 200_000
  ratio: 1.5
  alpha: 0.9
  beta: 0.6
  eta: 0.9
eval:
  every: 2500
  episodes: 8
stop:
  env_steps: 250_000_000
