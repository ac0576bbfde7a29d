# A base for presets with the R2D2 paper's targets, exploration and sequences. It is no preset itself.
base: _as-published.yaml
agent:
  name: r2d2
  discount: 0.997
  n_steps: 5
  rescale_values: true
  target_every: 2500
  widening: 0
  epsilon: 0.4
  epsilon_period: null
env:
  frame_size: 84
  frame_stack: null  # 4 on Atari.
network:
  torso: auto
  previous_action: true
  previous_reward: true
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
