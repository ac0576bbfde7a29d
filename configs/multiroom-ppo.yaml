# PPO with curiosity on MiniGrid's MultiRoom, where chance alone hardly ever finds the goal.
base: _as-published.yaml
env:
  id: MiniGrid-MultiRoom-N4-S5-v1
  observation_keys: [image]
agent: {name: ppo, discount: 0.95, entropy_cost: 0.01, least_advantage: 0, clip: 0.2}
curiosity: {kind: error, scale: 0.01}
network: {torso: mlp, core: none, head_size: 0}
actors: {count: 1, envs: 64}
learner: {batch_size: 64, epochs: 2, minibatches: 4, publish_every: 1}
optimizer: {clip_norm: 0.5}
stop: {env_steps: 300_000}
