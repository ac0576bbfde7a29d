# A population whose learning rates all start far too low: r2d2 sweep examples/population.yaml
config:
  base: cartpole-impala
  env: {native: true}
  network: {core: none, head_size: 64}
  learner: {batch_size: 8, xla: false}  # Each round would compile anew.
  stop: {env_steps: 250_000}
method: population
samples: 4
rounds: 5
replaced: 0.5
factor: 4
redraw: 0.5
search:
  optimizer.learning_rate: {log_uniform: [3e-5, 5e-3]}
start:
  optimizer.learning_rate: {log_uniform: [3e-5, 1e-4]}
