# A base for presets with the R2D2 paper's kind of targets and exploration, at the sizes of small
# tasks. It is no preset itself.
base: _as-published.yaml
agent: {name: r2d2, n_steps: 5, rescale_values: true, epsilon_period: null}
