# IMPALA with an LSTM on CartPole.
env: {id: CartPole-v1}
agent: {name: impala}
stop: {env_steps: 300_000}
