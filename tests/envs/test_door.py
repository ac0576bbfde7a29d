"""Generated problems give the same rows in every form and on every host, and breaches a refusal."""

import contextlib
import itertools
import re
import zlib

import numpy as np
import pytest

from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import Purpose, make_streams
from r2d2.errors import SimulatorError
from tests.forms import FORMS, NEEDS, PLAIN_FORMS, RESET_ALL_AT_ONCE
from tests.generated import BREACHES, Problem, draw
from tests.processes import need_package

STREAMS, ROWS = 2, 30
HOSTS = {
    "actor": {"processes": False},
    "threads": {"threads": True},
    "processes": {"processes": True},
}
every_host = pytest.mark.parametrize("host", HOSTS)


def choose(problem, stream, row, allowed):
    """An action that depends on nothing but its place in the stream, and the mask."""
    random = draw(stream, row)
    if not problem.choices:
        return random.uniform(-1, 1, 2).astype(np.float32)
    parts = np.split(
        np.asarray(allowed) + random.random(len(allowed)), np.cumsum(problem.choices)[:-1]
    )
    return np.reshape([part.argmax() for part in parts], problem.action_space.shape)


def flat(value, name="observation"):
    if isinstance(value, dict | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: x for key, own in parts for k, x in flat(own, f"{name}.{key}").items()}
    return {} if name.endswith("action_mask") else {name: np.asarray(value).tolist()}


def expected(number, stream, repeat, limit):
    """The rows and outcomes of one stream, by a plain loop over the problem itself."""
    env, rows, outcomes = Problem(number, env_index=stream), [], []

    def allowed():
        return (env.flags > 0 if env.mask_in else np.ones(len(env.flags), bool)).tolist()

    for episode in itertools.count():
        observation, _ = env.reset(seed=None if episode else 0)
        rows.append(flat(observation) | {"reward": 0, "first": True, "allowed": allowed()})
        steps = []
        while not rows[-1].get("last"):
            action, reward, cost = choose(env, stream, len(rows) - 1, allowed()), 0, 0
            for _ in range(repeat):
                before = allowed()
                observation, paid, terminated, truncated, info = env.step(action)
                reward, cost = (
                    reward + paid,
                    cost + info.get("cost", info.get("costs", {}).get("fuel", 0)),
                )
                if terminated or truncated or allowed() != before:
                    break
            steps.append(flat(observation) | {"reward": reward, "cost": cost})
            last = terminated or truncated or len(steps) == limit
            rows.append(
                steps[-1]
                | ({"last": True, "terminal": terminated} if last else {"allowed": allowed()})
            )
        sums = [sum(step[name] for step in steps) for name in ("reward", "cost")]
        outcomes.append((*sums, len(steps), info.get("is_success")))
        if len(rows) >= ROWS:
            return rows[:ROWS], outcomes[:-1]


def played(form, host, number, breach=None, **changes):
    if form in NEEDS:
        need_package(NEEDS[form])
    own, problem = dict(FORMS[form]), Problem(number, breach)
    own["kwargs"] = own["kwargs"] | {"number": number, "breach": breach}
    settings = EnvSettings(**own | HOSTS[host] | changes)
    with contextlib.closing(
        make_streams(settings, range(STREAMS), 0, Purpose(explores=True))
    ) as envs:
        envs.carry([problem.cost])
        streams, row = [[] for _ in range(STREAMS)], envs.reset(range(STREAMS))
        while min(map(len, streams)) < ROWS:
            actions = []
            for place, stream in enumerate(range(STREAMS) if envs.which is None else envs.which):
                seen = {name: x[place].tolist() for name, x in row.items()}
                masks = seen.get("mask", [[True] * n for n in problem.choices])
                allowed = [
                    x for own, n in zip(masks, problem.choices, strict=True) for x in own[:n]
                ]
                actions.append(choose(problem, stream, len(streams[stream]), allowed))
                streams[stream].append(as_expected(seen, allowed, problem.cost))
            row = envs.step([np.stack(actions)])
        assert not envs.failures()
        return streams, envs.outcomes()


def as_expected(seen, allowed, cost):
    row = {name: x for name, x in seen.items() if name.startswith(("observation", "reward"))}
    row |= {"first": True} if seen["first"] else {"cost": seen[f"signals.{cost}"]}
    return row | (
        {"last": True, "terminal": seen["terminal"]} if seen["last"] else {"allowed": allowed}
    )


def numbers(form, host, count):
    """Each case has problems of its own. A process takes a second to start, so it gets one."""
    first = zlib.crc32(f"{form} {host}".encode())
    found = itertools.count(first)
    if NEEDS.get(form) == "stable_baselines3":  # It takes no Tuple in a Dict.
        found = (x for x in found if "pair" not in Problem(x).observation_space.spaces)
    return itertools.islice(found, 1 if host == "processes" else count)


@pytest.mark.slow
@every_host
@pytest.mark.parametrize("form", FORMS)
def test_a_generated_problem_gives_the_same_rows(form, host):
    for number in numbers(form, host, 10):
        repeat, limit = (
            int(draw(number, 1).choice([1, 1, 2, 3])),
            [None, 2, 4][draw(number, 2).integers(3)],
        )
        limit = None if form in RESET_ALL_AT_ONCE else limit
        streams, outcomes = played(form, host, number, action_repeat=repeat, time_limit=limit)
        for stream, rows in enumerate(streams):
            right_rows, right_outcomes = expected(number, stream, repeat, limit)
            assert rows[:ROWS] == right_rows, number
            own = [
                (x.total, *x.signals.values(), x.steps, x.success)
                for x in outcomes
                if x.env == stream
            ]
            assert own[: len(right_outcomes)] == right_outcomes and right_outcomes, number


@every_host
@pytest.mark.parametrize("form", PLAIN_FORMS)
def test_a_generated_breach_is_refused_with_its_field_and_step(form, host):
    for number in numbers(form, host, len(BREACHES)):
        name = list(BREACHES)[number % len(BREACHES)]
        with pytest.raises(SimulatorError) as refusal:
            played(form, host, number, name)
        message = str(refusal.value)
        assert BREACHES[name][1] in message and re.search("step 2|2 of its steps", message), name
        assert re.search(r"\. (Give|Allow|Change)", message), name
