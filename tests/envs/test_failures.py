"""Simulators that raise, crash, hang and dawdle, in this process and in their own."""

import contextlib
import dataclasses
from pathlib import Path

import numpy as np
import psutil
import pytest

from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import make_streams
from r2d2.errors import RunError
from r2d2.processes import supervisor
from tests import fragile
from tests.helpers import TOYS
from tests.processes import alive

CAUSES = {"raise": "the simulator broke", "segfault": "Segmentation fault", "hang": "took over"}


def settings(*faults, processes=True, **kwargs):
    kwargs["folder"] = fragile.plan("plan", *faults)
    env_id = f"{fragile.__file__}:Fragile"
    return EnvSettings(env_id, kwargs, processes=processes, step_timeout=2, reset_timeout=2)


def steps(envs):
    """Yields each environment's index, its step number and its flags, row by row."""
    row = envs.reset([1, 2][: envs.count])
    while True:
        names = "observation.index", "observation.t", "first", "last"
        yield from zip(*(row[name].tolist() for name in names), strict=True)
        row = envs.step([np.zeros(len(row["first"]), int)])


@pytest.mark.parametrize(
    ("processes", "fault"), [(False, "raise"), *((True, fault) for fault in fragile.FAULTS)]
)
def test_a_failure_restarts_that_environment_alone(processes, fault):
    env = settings(f"step-{fault}", processes=processes, only=1, helper=processes)
    with contextlib.closing(make_streams(env, range(2), 1)) as envs:
        seen = [[], []]
        for index, *rest in steps(envs):
            seen[index].append(tuple(rest))
            if min(map(len, seen)) >= 9:
                break
        (failure,), outcomes = envs.failures(), envs.outcomes()
        if processes:
            helpers = [fragile.noted("plan", "helpers", index) for index in (0, 1)]
            assert not psutil.pid_exists(helpers[1][0]) or not alive(
                [psutil.Process(helpers[1][0])]
            )
            living = alive([psutil.Process(pid) for pid in (*helpers[0], helpers[1][1])])
            assert len(living) == 2
    whole = [(t, t == 0, t == 5) for t in range(6)]
    assert seen[0][:9] == whole + whole[:3] and seen[1][:9] == whole[:3] + whole
    assert {(x.total, x.steps, x.failed) for x in outcomes} == {(5, 5, False), (2, 2, True)}
    assert [x.env for x in outcomes if x.failed] == [1]
    assert failure.part == "Environment 1" and "in suffer" in failure.cause
    assert CAUSES[fault] in failure.cause
    assert set(fragile.noted("plan", "seeds", 0)) == {1}
    assert len(set(fragile.noted("plan", "seeds", 1))) == 2
    assert not processes or not alive(living)


@pytest.mark.parametrize("processes", [False, True])
def test_failures_at_start_and_reset_are_survived(processes):
    env = settings("start-raise", "reset-hang" if processes else "reset-raise", processes=processes)
    with contextlib.closing(make_streams(env, range(1), 1)) as envs:
        assert next(steps(envs)) == (0, 0, True, False) and len(envs.failures()) == 2


def test_a_start_that_hangs_times_out():
    env = dataclasses.replace(settings("start-hang-always"), start_timeout=1, max_failures=1)
    with pytest.raises(RunError, match=r"env\.start_timeout"):
        make_streams(env, range(1), 1)


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize("moment", ["start", "step"])
def test_a_fault_that_always_repeats_is_given_up_with_its_traceback(processes, moment):
    env = settings(f"{moment}-raise-always", processes=processes)
    before = psutil.Process().children(recursive=True)
    with (
        pytest.raises(RunError, match=r"(?s)Traceback.*in suffer.*failed 2 times in a row"),
        contextlib.closing(make_streams(dataclasses.replace(env, max_failures=2), [0], 1)) as envs,
    ):
        list(steps(envs))
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_delays_double_and_a_finished_episode_forgives(monkeypatch):
    monkeypatch.setattr(supervisor.time, "monotonic", lambda: 0.0)
    one, starts = supervisor.Supervisor(supervisor.Role("It", "env_restarts", 4), str), [0.0]
    for finished in False, False, True, False, False, False:
        one.lost("cause")
        starts.append(one.due)
        one.worked(1, finished)
    np.testing.assert_allclose(np.diff(starts), [0.05, 0.1, 0.2] * 2)
    with pytest.raises(RunError, match="It failed 4 times"):
        one.lost("cause")


def test_a_slow_reset_does_not_hold_up_the_rest():
    env = dataclasses.replace(settings(only=1, slow_reset=True), reset_timeout=None)
    with contextlib.closing(make_streams(env, range(2), 1)) as envs:
        rows, ahead = [0, 0], 0
        for index, *_ in steps(envs):
            rows[index] += 1
            ahead += rows[1] == 6
            if ahead == 200:  # Only now may its reset return.
                Path("plan/go").touch()
            if rows[1] > 6:
                break
        assert ahead >= 200 and not envs.failures()


def test_a_bad_value_is_named_from_its_own_process_too():
    env = EnvSettings(f"{TOYS}:Faulty", {"fault": "nan"}, processes=True)
    with contextlib.closing(make_streams(env, [0, 1], 0)) as envs:
        row = envs.reset([0, 0])
        with pytest.raises(RunError, match="at step 3 of an episode: observation holds NaN"):
            while True:
                row = envs.step([np.full(len(row["first"]), 5)])
