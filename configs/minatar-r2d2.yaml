# R2D2 on MinAtar's Breakout.
env: {id: MinAtar/Breakout-v1}
agent: {name: r2d2}
stop: {env_steps: 1_000_000}
