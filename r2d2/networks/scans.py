"""Recurrences over whole sequences, in forms that train faster than a loop over their steps."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor

Scan = Callable[..., list[Tensor]]  # `tf.scan` or `unrolled`.


def linear(kept: Tensor, added: Tensor) -> Tensor:
    """Solves x[t] = added[t] + kept[t] * x[t - 1] from zero, by pairs (Blelloch 1990).

    Both are `[time, batch, size]`.
    """
    time, _, size = added.shape
    if time == 1:
        return added
    if time % 2:
        return linear(*(tf.concat([x, x[:1]], 0) for x in (kept, added)))[:time]
    (kept_even, kept_odd), (added_even, added_odd) = (
        tf.unstack(tf.reshape(x, [time // 2, 2, -1, size]), axis=1) for x in (kept, added)
    )
    odd = linear(kept_even * kept_odd, added_odd + kept_odd * added_even)
    even = added_even + kept_even * tf.pad(odd[:-1], [[1, 0], [0, 0], [0, 0]])
    return tf.reshape(tf.stack([even, odd], 1), [time, -1, size])


def unrolled(
    step: Callable[..., list[Tensor]],
    sequences: Sequence[Tensor],
    state: list[Tensor],
    reverse: bool = False,
) -> list[Tensor]:
    """What `tf.scan` gives, with no loop in the graph."""
    order = -1 if reverse else 1
    rows = list(zip(*map(tf.unstack, sequences), strict=True))
    states = []
    for row in rows[::order]:
        state = step(state, row)
        states.append(state)
    return [tf.stack(part) for part in zip(*states[::order], strict=True)]


def lstm(scan: Scan, *tensors: Tensor) -> list[Tensor]:
    """`_lstm` names the tensors."""
    return tf.custom_gradient(lambda *given: _lstm(scan, *given))(*tensors)


def _lstm(
    scan: Scan, rows: Tensor, keep: Tensor, weights: Tensor, hidden: Tensor, cell: Tensor
) -> tuple[list[Tensor], Callable[..., tuple[Tensor, ...]]]:
    """Every step's hidden state and cell, as `LSTM.step` gives them.

    Its gradient keeps one tensor of gates, and takes the weights' share in one product.
    """
    size = hidden.shape[-1]
    # A sigmoid is a tanh, halved and raised. So one op serves all four gates.
    scale, offset, bias = np.repeat(
        np.array([[0.5, 0.5, 1, 0.5], [0.5, 0.5, 0, 0.5], [0, 1, 0, 0]], np.float32), size, 1
    )

    def forward(state: list[Tensor], row: tuple[Tensor, Tensor]) -> list[Tensor]:
        gates = tf.tanh((row[0] + (state[0] * row[1]) @ weights + bias) * scale) * scale + offset
        write, forget, new, read = tf.split(gates, 4, -1)
        cell = forget * state[1] * row[1] + write * new
        return [read * tf.tanh(cell), cell, gates]

    hiddens, cells, gates = scan(forward, (rows, keep), [hidden, cell, tf.zeros_like(rows[0])])

    def gradient(of_hiddens: Tensor, of_cells: Tensor) -> tuple[Tensor, ...]:
        def before(start: Tensor, after: Tensor) -> Tensor:
            return tf.concat([start[None], after[:-1]], 0) * keep

        def backward(later: list[Tensor], row: tuple[Tensor, ...]) -> list[Tensor]:
            of_hidden, of_cell, gates, cell, old_cell, keep = row
            (write, forget, new, read), shown = tf.split(gates, 4, -1), tf.tanh(cell)
            of_hidden += later[0]
            of_cell += later[1] + of_hidden * read * (1 - shown * shown)
            of_gates = [
                of_cell * new * write * (1 - write),
                of_cell * old_cell * forget * (1 - forget),
                of_cell * write * (1 - new * new),
                of_hidden * shown * read * (1 - read),
            ]
            of_row = tf.concat(of_gates, -1)
            return [of_row @ transposed * keep, of_cell * forget * keep, of_row]

        transposed, zeros = tf.transpose(weights), [tf.zeros_like(x[0]) for x in (cells, gates)]
        seen = of_hiddens, of_cells, gates, cells, before(cell, cells), keep
        *of_state, of_rows = scan(backward, seen, [zeros[0], *zeros], reverse=True)
        recalled = tf.reshape(before(hidden, hiddens), [-1, size])
        of_weights = tf.matmul(recalled, tf.reshape(of_rows, [-1, 4 * size]), transpose_a=True)
        return of_rows, None, of_weights, of_state[0][0], of_state[1][0]

    return [hiddens, cells], gradient
