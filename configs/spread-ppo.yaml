# One policy for the three players of MPE's simple_spread, with a critic that sees the whole state.
env: {id: "mpe2.simple_spread_v4:parallel_env", critic_keys: [state]}
agent: {name: ppo, discount: 0.9}
network: {core: none, hidden: [128], head_size: 128, previous_action: false}
learner: {epochs: 8}
stop: {env_steps: 300_000}
