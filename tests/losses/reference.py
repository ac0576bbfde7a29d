"""The papers' formulas as plain loops in float64. They share no code with the package."""

import numpy as np


def episodes_at_random(random, length, batch):
    """`last` and `terminal` of length + 1 rows, with both kinds of ends."""
    last = random.random((length + 1, batch)) < 0.25
    for t in range(1, length + 1):
        last[t] &= ~last[t - 1]
    return last, last & (random.random(last.shape) < 0.5)


def slow_vtrace(value, reward, last, terminal, ratio, gamma, rho_bar=1, c_bar=1, decay=1):
    length, batch = reward.shape
    target, advantage = np.array(value, float), np.zeros(reward.shape)
    for b in range(batch):
        after = [0.0 if terminal[t + 1, b] else value[t + 1, b] for t in range(length)]
        for s in range(length):
            trace = 1.0
            for t in range(s, length):
                if last[t, b]:
                    break
                delta = min(rho_bar, ratio[t, b]) * (reward[t, b] + gamma * after[t] - value[t, b])
                target[s, b] += gamma ** (t - s) * trace * delta
                trace *= decay * min(c_bar, ratio[t, b])
        for s in range(length):
            if not last[s, b]:
                onward = decay * target[s + 1, b] + (1 - decay) * value[s + 1, b]
                q = reward[s, b] + (0.0 if terminal[s + 1, b] else gamma * onward)
                advantage[s, b] = min(rho_bar, ratio[s, b]) * (q - value[s, b])
    return target[:-1], advantage


def slow_n_step(value, reward, last, terminal, gamma, n):
    returns = np.zeros(reward.shape)
    for s, b in np.ndindex(reward.shape):
        t = s
        while t < min(s + n, len(reward)) and not last[t, b]:
            returns[s, b] += gamma ** (t - s) * reward[t, b]
            t += 1
        if not terminal[t, b]:
            returns[s, b] += gamma ** (t - s) * value[t, b]
    return returns


def slow_lambda(value, reward, last, terminal, gamma, decay, n):
    """The mean of the 1-step to n-step returns, each weighing `decay` times the one before."""
    weights = [(1 - decay) * decay**k for k in range(n - 1)] + [decay ** (n - 1)]
    steps = enumerate(weights, 1)
    return sum(w * slow_n_step(value, reward, last, terminal, gamma, k) for k, w in steps)


def h(x):
    return np.sign(x) * (np.sqrt(np.abs(x) + 1) - 1) + 1e-3 * x


def h_inverse(y):
    """By bisection."""
    low, high = np.full(np.shape(y), -1e9), np.full(np.shape(y), 1e9)
    for _ in range(100):
        middle = (low + high) / 2
        low, high = np.where(h(middle) < y, [middle, high], [low, middle])
    return low


def slow_gae(value, reward, last, terminal, gamma, decay):
    advantage = np.zeros(reward.shape)
    for s, b in np.ndindex(reward.shape):
        for t in range(s, len(reward)):
            if last[t, b]:
                break
            after = 0.0 if terminal[t + 1, b] else gamma * value[t + 1, b]
            advantage[s, b] += (gamma * decay) ** (t - s) * (reward[t, b] + after - value[t, b])
    return advantage


def slow_retrace(q, value, reward, last, terminal, c, gamma):
    target = np.array(q, float)
    for s, b in np.ndindex(reward.shape):
        trace = 1.0
        for t in range(s, len(reward)):
            if last[t, b]:
                break
            trace *= gamma * c[t, b] if t > s else 1
            after = 0.0 if terminal[t + 1, b] else gamma * value[t + 1, b]
            target[s, b] += trace * (reward[t, b] + after - q[t, b])
    return target


def slow_clipped(ratio, advantage, clip):
    loss = np.zeros(ratio.shape)
    for at in np.ndindex(ratio.shape):
        bounded = min(ratio[at], 1 + clip) if advantage[at] > 0 else max(ratio[at], 1 - clip)
        loss[at] = -bounded * advantage[at]
    return loss
