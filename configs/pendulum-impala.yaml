# IMPALA on Pendulum, with a continuous action.
env: {id: Pendulum-v1, reward_scale: 0.05, normalize_observations: true}
agent: {name: impala, discount: 0.95, rho_clip: 4, normalize_advantages: true}
network: {core: none, head_size: 64, previous_action: false, previous_reward: false}
sequence: {length: 8}
stop: {env_steps: 300_000}
