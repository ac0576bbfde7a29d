# PPO with curiosity on MiniGrid's MultiRoom, where chance alone hardly ever finds the goal.
env:
  id: MiniGrid-MultiRoom-N4-S5-v1
  observation_keys: [image]
agent: {name: ppo, discount: 0.95}
curiosity: {kind: error, scale: 0.01}
network: {torso: mlp, core: none}
actors: {count: 1}
learner: {epochs: 2}
stop: {env_steps: 300_000}
