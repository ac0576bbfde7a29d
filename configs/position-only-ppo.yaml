# Recurrent PPO on POPGym's PositionOnlyCartPoleEasy, which has a best return of 1.
base: _as-published.yaml
env: {id: popgym-PositionOnlyCartPoleEasy-v0, reward_scale: 20}
agent: {name: ppo, entropy_cost: 0.01, least_advantage: 0, clip: 0.2}
actors: {envs: 64}
learner: {batch_size: 64, epochs: 4, minibatches: 4, publish_every: 1}
network: {head_size: 0, previous_action: false, previous_reward: false}
optimizer: {learning_rate: 3e-3, clip_norm: 0.5}
stop: {score: 0.99, env_steps: 3_000_000}
