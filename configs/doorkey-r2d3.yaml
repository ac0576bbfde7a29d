# R2D3 on MiniGrid's DoorKey-8x8. Record demonstrations first, and set demos.path.
base: _r2d2-small.yaml
env:
  id: MiniGrid-DoorKey-8x8-v0
  observation_keys: [image]
agent:
  name: r2d3
  discount: 0.95
  epsilon: 0.4
  target_every: 100
network:
  torso: mlp
  hidden: [128]
actors:
  count: 1
sequence:
  burn_in: 0
demos:
  ratio: 0.25
  limit: 100
optimizer:
  learning_rate: {start: 1e-3, end: 1e-4}
eval:
  every: null
stop:
  env_steps: 500_000
