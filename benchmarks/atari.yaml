# For scores.py, as scores.yaml is. The games have sticky actions. Qbert is held out.
# `random` is of 20 episodes.
seeds: [1, 2, 3]
tasks:
  pong:
    title: Pong
    env.id: ALE/Pong-v5
    random: -20.6
    goal: 17
    steps: {r2d2: 1_200_000}
    published: MR.Q 15 at 1M
  boxing:
    title: Boxing
    env.id: ALE/Boxing-v5
    random: 0.5
    goal: 70
    steps: {r2d2: 1_500_000}
    published: MR.Q 95 at 1M
  breakout:
    title: Breakout
    env.id: ALE/Breakout-v5
    random: 1.4
    goal: 25
    steps: {r2d2: 500_000}
    published: MR.Q 26 at 1M
  qbert:
    title: Qbert
    env.id: ALE/Qbert-v5
    steps: {r2d2: 200_000}
