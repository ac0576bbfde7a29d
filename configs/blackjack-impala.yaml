# IMPALA on Blackjack, whose observation is a Tuple.
env: {id: Blackjack-v1}
agent: {name: impala}
stop: {env_steps: 100_000}
