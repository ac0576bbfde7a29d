# For scores.py, as scores.yaml is. The games have sticky actions. Qbert is held out.
seeds: [1, 2, 3]
tasks:
  pong:
    title: Pong
    env.id: ALE/Pong-v5
    goal: 17
    steps: {r2d2: 1_200_000}
    published: MR.Q 15 at 1M
  boxing:
    title: Boxing
    env.id: ALE/Boxing-v5
    goal: 70
    steps: {r2d2: 1_500_000}
    published: MR.Q 95 at 1M
  breakout:
    title: Breakout
    env.id: ALE/Breakout-v5
    goal: 25
    steps: {r2d2: 500_000}
    published: MR.Q 26 at 1M
  qbert:
    title: Qbert
    env.id: ALE/Qbert-v5
    steps: {r2d2: 200_000}
