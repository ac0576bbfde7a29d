# Self-play on PettingZoo's tic-tac-toe.
env: {id: "pettingzoo.classic.tictactoe_v3:raw_env"}
agent: {name: ppo, entropy_cost: 0.1}
network: {core: none, hidden: [128, 128], previous_action: false}
eval: {greedy: true}
stop: {env_steps: 400_000}
