# R2D2 on MinAtar's Breakout.
env: {id: MinAtar/Breakout-v1}
agent: {name: r2d2}
sequence: {burn_in: 2}
replay: {ratio: 2}
eval: {every: null}
stop: {env_steps: 1_000_000}
