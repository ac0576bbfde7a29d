# R2D2 on Taxi, with the action mask from its info.
base: _r2d2-as-published.yaml
env: {id: Taxi-v4, reward_scale: 0.1}
agent: {name: r2d2, discount: 0.9, n_steps: 1, target_every: 20, epsilon: 0.4, epsilon_spread: 2}
sequence: {burn_in: 10}
network: {core: none, hidden: [128], previous_action: false, previous_reward: false}
eval: {every: 250, episodes: 200}
stop: {score: 7.6, env_steps: 600_000}
