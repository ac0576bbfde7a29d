# A base for presets that state their own units and pace, as papers do. It is no preset itself.
env:
  normalize_observations: false
  normalize_images: false
  normalize_rewards: false
  terminal_on_life_loss: false
network: {skip: false, layer_norm: false}
actors: {envs: 32, stagger: false}
learner: {batch_size: 32, epochs: 1, minibatches: 1, publish_every: 2}
optimizer:
  name: adam
  learning_rate: 1e-3
  momentum: 0.9
  epsilon: 1e-7
  clip_norm: 10
  average: 0
  target_kl: 0
sequence: {length: 20}
replay: {ratio: 4}
curiosity: {at_first: 0}
goals: {relabel: 0}
