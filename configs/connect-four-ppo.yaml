# Self-play on PettingZoo's connect four, against a pool of past versions.
env: {id: "pettingzoo.classic.connect_four_v3:raw_env"}
players: {opponents: pool}
agent: {name: ppo, entropy_cost: 0.05, discount: 0.9}
network: {torso: mlp, core: none, hidden: [256, 128], previous_action: false}
optimizer: {learning_rate: {start: 1e-3, end: 0, steps: 1_400_000}}
eval: {greedy: true}
stop: {env_steps: 1_400_000}
