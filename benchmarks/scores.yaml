# For scores.py. A run sets only what is here and `agent.name`. Tuning used seeds from 100.
seeds: [1, 2, 3]
tasks:
  cartpole:
    title: CartPole
    env.id: CartPole-v1
    goal: 475
    steps: {impala: 300_000, ppo: 300_000, r2d2: 300_000}
    published: 500 at 50k [1]
  cartpole-hidden:
    title: CartPole without velocities
    env.id: CartPole-v1
    env.wrappers: [{"r2d2.envs.wrappers:KeepIndices": {indices: [0, 2]}}]
    goal: 475
    steps: {impala: 300_000, ppo: 300_000, r2d2: 300_000}
    published: 500 at 100k [1]
  acrobot:
    title: Acrobot
    env.id: Acrobot-v1
    goal: -90
    steps: {impala: 300_000, ppo: 300_000, r2d2: 150_000}
    published: −69 at 100k [1]
  lunar-lander:
    title: LunarLander
    env.id: LunarLander-v3
    goal: 240
    steps: {impala: 1_000_000, ppo: 1_000_000, r2d2: 1_000_000}
    published: 242 at 1M [1]
  pendulum:
    title: Pendulum
    env.id: Pendulum-v1
    goal: -180
    steps: {impala: 300_000, ppo: 300_000, sac: 20_000}
    published: SAC, −152 at 20k [1]
  inverted-pendulum:
    title: InvertedPendulum
    env.id: InvertedPendulum-v5
    goal: 950
    steps: {impala: 500_000, ppo: 500_000}
  hopper:
    title: Hopper
    env.id: Hopper-v5
    goal: {ppo: 2400, sac: 2000}
    steps: {ppo: 1_000_000, sac: 300_000}
    published: PPO 2,383 and SAC 2,310, at 1M [2]
  breakout:
    title: MinAtar Breakout
    env.id: MinAtar/Breakout-v1
    goal: {impala: 20, r2d2: 35}
    steps: {impala: 2_000_000, r2d2: 1_000_000}
    published: DQN 10 at 5M; PPO 28 at 10M [3]
  repeat-previous:
    title: RepeatPreviousMedium, attention core
    env.id: popgym-RepeatPreviousMedium-v0
    network.core: attention
    goal: 0.8
    steps: {r2d2: 3_000_000}
    published: GRU −0.32 and LMU 0.79, at 15M [4]
