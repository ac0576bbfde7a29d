# IMPALA on MinAtar's Breakout.
env: {id: MinAtar/Breakout-v1}
agent: {name: impala}
stop: {env_steps: 2_000_000}
