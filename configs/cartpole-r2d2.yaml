# R2D2 on CartPole. It stops early when an evaluation solves the task.
env: {id: CartPole-v1}
agent: {name: r2d2}
eval: {every: 250, episodes: 32}
stop: {score: 495, env_steps: 300_000}
