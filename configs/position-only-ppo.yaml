# Recurrent PPO on POPGym's PositionOnlyCartPoleEasy, which has a best return of 1.
env: {id: popgym-PositionOnlyCartPoleEasy-v0, reward_scale: 20}
agent: {name: ppo}
network: {previous_action: false, previous_reward: false}
optimizer: {learning_rate: 3e-3}
stop: {score: 0.99, env_steps: 3_000_000}
