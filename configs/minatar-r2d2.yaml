# R2D2 on MinAtar's Breakout, where a plain network and a quicker target do better than the defaults.
base: _r2d2-as-published.yaml
env: {id: MinAtar/Breakout-v1}
agent: {name: r2d2, epsilon: 0.4, target_every: 100}
sequence: {burn_in: 2}
replay: {ratio: 2}
eval: {every: null}
stop: {env_steps: 1_000_000}
