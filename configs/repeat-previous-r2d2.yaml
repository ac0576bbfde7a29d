# R2D2 on POPGym's RepeatPreviousEasy, a memory task with a best return of 1.
base: _r2d2-small.yaml
env: {id: popgym-RepeatPreviousEasy-v0, reward_scale: 10}
agent: {name: r2d2, discount: 0.9, n_steps: 1, epsilon: 0.4, target_every: 100}
sequence: {burn_in: 10}
actors: {count: 1}
eval: {every: 250}
stop: {score: 0.98, seconds: 800}
