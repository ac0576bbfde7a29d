# Tunes the controller of an architecture search: r2d2 sweep examples/architecture_sweep.yaml
config:
  env: {id: architecture_search.py:ArchitectureSearch}
  agent: {name: impala}
  stop: {env_steps: 30_000}
method: grid
seeds: [1, 2]
search:
  optimizer.learning_rate: [3e-4, 1e-2]
