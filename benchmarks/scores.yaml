# For scores.py. Each run is the arguments of `r2d2 train`, or a peer's script.
# Tuning used seeds from 100.
pong:
  title: Pong from pixels
  seeds: [1]
  runs: {R2D2: pong-cpu-r2d2}
  reference: IMPALA, 20.4 at 50M [1]
minatar:
  title: MinAtar Breakout
  seeds: [1, 2]
  runs:
    IMPALA: minatar-impala stop.env_steps=1000000
    R2D2: minatar-r2d2
    RecurrentPPO: peers/minatar_sb3.py
repeat-previous:
  title: RepeatPreviousEasy
  seeds: [1, 2, 3]
  runs: {R2D2: repeat-previous-r2d2 network.previous_action=false network.previous_reward=false}
  reference: &popgym GRU, 1.0 at 15M [2]
repeat-first:
  title: RepeatFirstEasy
  seeds: [1, 2, 3]
  runs: {R2D2: repeat-first-r2d2}
  reference: *popgym
position-only:
  title: PositionOnlyCartPoleEasy
  seeds: [1, 2, 3]
  runs: {PPO: position-only-ppo}
  reference: *popgym
acrobot:
  title: Acrobot, on defaults
  seeds: [1, 2]
  runs:
    IMPALA: env.id=Acrobot-v1 agent.name=impala stop.env_steps=3000000 stop.score=-88
    R2D2: env.id=Acrobot-v1 agent.name=r2d2 stop.env_steps=3000000 stop.score=-85
  reference: A2C, −83 at 500k; DQN, −77 at 100k [3]
lunar-lander:
  title: LunarLander, on defaults
  seeds: [1, 2]
  runs:
    IMPALA: env.id=LunarLander-v3 agent.name=impala stop.env_steps=3000000 stop.score=230
    R2D2: env.id=LunarLander-v3 agent.name=r2d2 stop.env_steps=3000000 stop.score=240
  reference: on v2, A2C, 156 at 200k; PPO, 242 at 1M [3]
ablation:
  title: RepeatFirstEasy in sequences of 10
  seeds: [1, 2]
  runs:
    zero state: repeat-first-r2d2 stop.score=null stop.env_steps=150000 eval.every=null
      sequence.length=10 sequence.burn_in=0 sequence.stored_state=false
    stored state: repeat-first-r2d2 stop.score=null stop.env_steps=150000 eval.every=null
      sequence.length=10 sequence.burn_in=0
    stored state and burn-in: repeat-first-r2d2 stop.score=null stop.env_steps=150000
      eval.every=null sequence.length=10 sequence.burn_in=10
cartpole:
  title: CartPole
  seeds: [1, 2, 3]
  runs: {IMPALA: cartpole-impala, A2C: cartpole-a2c}
  reference: A2C, 500 at 500k [3]
cartpole-hidden:
  title: CartPole without velocities
  seeds: [1, 2, 3]
  runs: {PPO: cartpole-hidden-ppo}
  reference: recurrent PPO, 500 at 100k [3]
pendulum:
  title: Pendulum
  seeds: [11, 12, 13]
  runs: {PPO: pendulum-ppo, IMPALA: pendulum-impala}
  reference: PPO, −172 at 100k [3]
