env:
  id: corridor.py:Corridor
  kwargs: {length: 5}
agent:
  name: impala
stop:
  score: 0.98
