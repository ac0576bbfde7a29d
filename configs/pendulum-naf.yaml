# NAF on Pendulum.
base: _as-published.yaml
env: {id: Pendulum-v1, reward_scale: 0.1}
agent: {name: naf, discount: 0.97, n_steps: 3, noise: 0.5, normalize_values: false}
network: {hidden: [64, 64], core: none, previous_action: false, previous_reward: false}
actors: {count: 1, envs: 16}
sequence: {burn_in: 0, length: 8}
replay: {ratio: 16}
optimizer:
  learning_rate: {start: 3e-3, end: 3e-4}
eval: {every: null}
stop: {env_steps: 50_000}
