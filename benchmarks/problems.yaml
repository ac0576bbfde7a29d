# For `scores.py --suite problems`. scores.yaml explains the keys. With `logs`, 200 episodes of that
# policy are recorded in env.id, and the run gets only those.
seeds: [2, 3, 4]
tasks:
  battery:
    title: Battery, wear at most 2
    env.id: problems.py:Battery
    constraints.cost.limit: 2
    goal: 65
    steps: {ppo: 300_000, impala: 300_000}
  battery-grams:
    title: the same, with the cost × 1,000
    env.id: problems.py:Battery
    env.kwargs: {cost_unit: 1000}
    constraints.cost.limit: 2000
    goal: 65
    steps: {ppo: 300_000, impala: 300_000}
  bit-flip:
    title: BitFlip, 14 bits
    env.id: problems.py:BitFlip
    env.kwargs: {bits: 14}
    measure: success_rate
    goal: 0.95
    steps: {r2d2: 100_000}
  fetch-reach:
    title: FetchReach
    env.id: gymnasium_robotics:FetchReach-v4
    measure: success_rate
    goal: 0.95
    steps: {sac: 30_000}
  reach:
    title: Reach, in 5 dimensions
    env.id: problems.py:Reach
    env.kwargs: {dimensions: 5}
    measure: success_rate
    goal: 0.9
    steps: {sac: 60_000}
  noisy-logs:
    title: CartPole, from noisy logs
    env.id: CartPole-v1
    logs: problems.py:noisy_cartpole
    goal: 400
    steps: {iql: 0}
  narrow-logs:
    title: CartPole, from narrow logs
    env.id: CartPole-v1
    logs: problems.py:narrow_cartpole
    goal: 400
    steps: {iql: 0}
