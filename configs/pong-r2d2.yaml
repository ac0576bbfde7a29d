# R2D2 on Pong with the paper's settings. It needs a GPU and many cores to finish. For another
# game, set env.id.
base: _r2d2-as-published.yaml
env:
  id: ALE/Pong-v5
  kwargs: {repeat_action_probability: 0.0, use_fire_reset: false}
network:
  torso: dqn
  core_size: 512
  head_size: 512
actors:
  envs: 16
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
