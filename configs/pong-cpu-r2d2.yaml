# R2D2 on Pong from pixels, made for two CPU cores: small frames, a small network and an LSTM. It
# stops when an evaluation scores 18.
base: _r2d2-small.yaml
env:
  id: ALE/Pong-v5
  kwargs: {repeat_action_probability: 0.0, img_height: 42, img_width: 42}
  frame_stack: 4
  normalize_images: true
agent: {name: r2d2, epsilon: 0.3, epsilon_spread: 3, target_every: 150, widening: 0}
network:
  torso: small
  core: lstm
  core_size: 64
  head_size: 64
  previous_action: false
  previous_reward: false
actors: {count: 1, envs: 16}
learner: {batch_size: 16, publish_every: 8, threads: 1}
sequence: {burn_in: 0, length: 8}
replay: {capacity: 100_000, min_fill: 10_000, ratio: 6, alpha: 0.6}
optimizer:
  learning_rate: {start: 5e-4, end: 1e-4, steps: 800_000}
  epsilon: 1e-6
eval: {every: 3000, episodes: 8}
stop: {score: 18, seconds: 7000}
