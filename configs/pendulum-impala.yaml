# IMPALA on Pendulum, with a continuous action.
env: {id: Pendulum-v1}
agent: {name: impala}
stop: {env_steps: 300_000}
