"""An encoder: the items of each set attend to one another, and a query reads the result.

r2d2 train examples/pantry.yaml network.encoder=examples/attention.py:encoder
"""

from typing import Any

from keras import layers, ops

WIDTH, HEADS = 32, 2


def encoder(inputs: dict[str, Any]) -> Any:
    """A set is `[rows, items, features]`, beside `NAME.present` of `[rows, items]`."""
    sets = [name for name in inputs if f"{name}.present" in inputs]
    rest = [x for name, x in inputs.items() if name.removesuffix(".present") not in sets]
    features = []
    if rest:
        joined = ops.concatenate([layers.Flatten()(x) for x in rest], -1)
        features.append(layers.Dense(WIDTH, activation="relu")(joined))
    for name in sets:
        features.append(pooled(inputs[name], inputs[f"{name}.present"]))
    return ops.concatenate(features, -1)


def pooled(items: Any, present: Any) -> Any:
    hidden = layers.Dense(2 * WIDTH, activation="relu")(items)
    x = layers.Dense(WIDTH)(hidden)
    padding = 1e4 * (present - 1)  # Added to scores, it keeps attention off the padding.

    heads = []
    for _ in range(HEADS):
        query, key, value = (layers.Dense(WIDTH // HEADS)(x) for _ in range(3))
        scores = ops.matmul(query, ops.transpose(key, [0, 2, 1])) / (WIDTH // HEADS) ** 0.5
        heads.append(ops.matmul(ops.softmax(scores + padding[:, None, :]), value))
    x = x + ops.concatenate(heads, -1)

    weights = ops.softmax(layers.Dense(1)(hidden)[..., 0] + padding) * present
    return layers.Dense(2 * WIDTH, activation="relu")(ops.sum(weights[..., None] * x, 1))
