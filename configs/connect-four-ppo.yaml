# Self-play on PettingZoo's connect four, against a pool of past versions.
env: {id: "pettingzoo.classic.connect_four_v3:raw_env"}
players: {opponents: pool, pool_share: 0.25}
agent: {name: ppo, entropy_cost: 0.05, discount: 0.95}
network: {torso: mlp, core: none, hidden: [256, 128], previous_action: false}
optimizer: {learning_rate: {start: 1e-3, end: 0, steps: 1_000_000}}
eval: {greedy: true}
stop: {env_steps: 1_000_000}
