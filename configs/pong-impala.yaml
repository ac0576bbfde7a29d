# IMPALA on Pong from pixels, with the paper's settings, the DQN convolutions and an LSTM of 512.
base: _as-published.yaml
env:
  id: ALE/Pong-v5
  kwargs: {repeat_action_probability: 0.0, use_fire_reset: false}
  reward_clip: 1
agent:
  name: impala
  entropy_cost: 0.01
  trace_decay: 1
  normalize_values: false
  normalize_advantages: false
network:
  torso: dqn
  core_size: 512
  head_size: 0
actors:
  envs: 16
learner:
  publish_every: 1
optimizer:
  # The paper sums its loss over 20 × 32 steps and we take the mean, so its ε of 0.01 (under the
  # root) is divided by 640² and its clip of 40 by 640.
  name: rmsprop
  learning_rate: {start: 6e-4, end: 0, steps: 50_000_000}
  epsilon: 2.44e-8
  clip_norm: 0.0625
stop:
  env_steps: 50_000_000
