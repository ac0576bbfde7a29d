# A ladder of ever larger rooms, up to MiniGrid's DoorKey on 8 × 8.
env:
  observation_keys: [image]
  curriculum: ladder
  ladder_score: 0.8
  tasks:
    small: {id: MiniGrid-DoorKey-5x5-v0}
    middle: {id: MiniGrid-DoorKey-6x6-v0}
    large: {id: MiniGrid-DoorKey-8x8-v0}
agent: {name: ppo, discount: 0.95, least_advantage: 0}
network: {torso: mlp, core: none}
actors: {total_envs: 32}
stop: {env_steps: 140_000}
