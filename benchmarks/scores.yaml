# For scores.py. A run sets only what is here and `agent.name`. Tuning used seeds from 100.
# `random` is the mean return of 100 episodes of uniform actions. The agents in `long` take over
# five minutes, and run the first three seeds. A task without a goal is held out: never tune on it.
seeds: [1, 2, 3, 4, 5]
tasks:
  cartpole:
    title: CartPole
    env.id: CartPole-v1
    random: 23.7
    goal: 490
    steps: {impala: 200_000, ppo: 200_000, r2d2: 200_000}
    published: 500 at 50k [1]
  cartpole-hidden:
    title: CartPole without velocities
    env.id: CartPole-v1
    env.wrappers: [{"r2d2.envs.wrappers:KeepIndices": {indices: [0, 2]}}]
    random: 23.7
    goal: 490
    steps: {impala: 200_000, ppo: 200_000, r2d2: 200_000}
    published: 500 at 100k [1]
  acrobot:
    title: Acrobot
    env.id: Acrobot-v1
    random: -497
    goal: -85
    steps: {impala: 300_000, ppo: 300_000, r2d2: 150_000}
    published: −69 at 100k [1]
  levers:
    title: Levers
    env.id: simulators.py:Levers
    random: 4.87
    goal: 9.3
    steps: {impala: 100_000, ppo: 100_000, r2d2: 100_000}
  pair:
    title: Pair
    env.id: simulators.py:Pair
    random: -4.92
    goal: 7.5
    steps: {impala: 30_000, ppo: 30_000, r2d2: 30_000}
  lunar-lander:
    title: LunarLander
    env.id: LunarLander-v3
    random: -192
    goal: 250
    steps: {impala: 1_000_000, ppo: 1_000_000, r2d2: 1_000_000}
    published: 242 at 1M [1]
  pendulum:
    title: Pendulum
    env.id: Pendulum-v1
    random: -1210
    goal: -170
    steps: {impala: 300_000, ppo: 300_000, sac: 20_000}
    published: SAC, −152 at 20k [1]
  inverted-pendulum:
    title: InvertedPendulum
    env.id: InvertedPendulum-v5
    random: 5.23
    goal: 990
    steps: {impala: 500_000, ppo: 500_000}
  hopper:
    title: Hopper
    env.id: Hopper-v5
    random: 16.7
    goal: {ppo: 2400, sac: 3000}
    steps: {ppo: 1_000_000, sac: 200_000}
    long: [sac]
    published: PPO 2,383 at 1M [2]; SAC 2,342 at 200k [5]
  half-cheetah:
    title: HalfCheetah
    env.id: HalfCheetah-v5
    random: -280
    goal: 8500
    steps: {sac: 200_000}
    long: [sac]
    published: SAC 7,679 at 200k [5]
  walker-sac:
    title: Walker2d
    env.id: Walker2d-v5
    random: 1.77
    goal: 3000
    steps: {sac: 200_000}
    long: [sac]
    published: SAC 1,945 at 200k [5]
  breakout:
    title: MinAtar Breakout
    env.id: MinAtar/Breakout-v1
    random: 0.4
    goal: {impala: 30, r2d2: 50}
    steps: {impala: 2_000_000, r2d2: 1_000_000}
    long: [impala, r2d2]
    published: DQN 10 and AC(λ) 17, at 5M [3]
  asterix:
    title: MinAtar Asterix
    env.id: MinAtar/Asterix-v1
    random: 0.4
    goal: 30
    steps: {r2d2: 1_000_000}
    long: [r2d2]
    published: DQN 17 and AC(λ) 19, at 5M [3]
  freeway:
    title: MinAtar Freeway
    env.id: MinAtar/Freeway-v1
    random: 0.39
    goal: 58
    steps: {r2d2: 1_000_000}
    long: [r2d2]
    published: DQN 50 and AC(λ) 47, at 5M [3]
  space-invaders:
    title: MinAtar SpaceInvaders
    env.id: MinAtar/SpaceInvaders-v1
    random: 4.48
    goal: 150
    steps: {r2d2: 2_000_000}
    long: [r2d2]
    published: DQN 44 and AC(λ) 185, at 5M [3]
  repeat-previous:
    title: RepeatPreviousMedium, attention core
    env.id: popgym-RepeatPreviousMedium-v0
    network.core: attention
    random: -0.505
    goal: 0.95
    steps: {r2d2: 3_000_000}
    long: [r2d2]
    published: GRU −0.32 and LMU 0.79, at 15M [4]

  double-pendulum:
    title: InvertedDoublePendulum
    env.id: InvertedDoublePendulum-v5
    steps: {sac: 30_000}
  ant:
    title: Ant
    env.id: Ant-v5
    steps: {sac: 100_000}
  walker:
    title: Walker2d
    env.id: Walker2d-v5
    steps: {ppo: 500_000}
  bipedal-walker:
    title: BipedalWalker
    env.id: BipedalWalker-v3
    steps: {impala: 300_000}
  noisy-pendulum:
    title: NoisyPositionOnlyPendulumEasy
    env.id: popgym-NoisyPositionOnlyPendulumEasy-v0
    steps: {ppo: 300_000}
  taxi:
    title: Taxi
    env.id: Taxi-v4
    steps: {r2d2: 150_000}
