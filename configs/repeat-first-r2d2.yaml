# R2D2 on POPGym's RepeatFirstEasy. Copying the previous action would solve it, so that is hidden.
base: repeat-previous-r2d2
env: {id: popgym-RepeatFirstEasy-v0}
network: {previous_action: false, previous_reward: false}
