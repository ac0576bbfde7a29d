# CASA on Pong, with a burn-in of 40 and sequences of 40. It needs a GPU and many cores to finish.
base: pong-impala
agent: {name: casa, discount: 0.997}
sequence: {burn_in: 40, length: 40}
optimizer:
  name: adam
  learning_rate: {start: 5e-4, end: 0}
  epsilon: 1e-6
  clip_norm: 1
