# PPO on Pendulum, with a continuous action.
env: {id: Pendulum-v1, reward_scale: 0.05, normalize_observations: true}
agent: {name: ppo, discount: 0.95, entropy_cost: 0}
network: {core: none, head_size: 64, previous_action: false, previous_reward: false}
# A batch has whole episodes. Short segments would all show the same part of the swing.
actors: {envs: 8}
sequence: {length: 200}
learner: {batch_size: 8, epochs: 8}
optimizer:
  learning_rate: {start: 3e-3, end: 0}
stop: {env_steps: 200_000}
