# For `scores.py --suite vectors`. scores.yaml explains the keys. It needs `pip install envpool`.
seeds: [1, 2, 3]
tasks:
  envpool-acrobot:
    title: EnvPool's Acrobot
    env.id: simulators.py:pooled
    env.kwargs: {name: Acrobot-v1}
    goal: -85
    steps: {ppo: 300_000}
