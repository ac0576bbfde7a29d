env:
  id: pantry.py:Pantry
  max_items: 5
  critic_keys: [urgent]
agent:
  name: impala
stop:
  env_steps: 100_000
