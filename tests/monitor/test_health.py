import pytest

from r2d2.monitor.health import Health


@pytest.mark.parametrize(
    ("returns", "entropies", "paid", "warning"),
    [
        ([20, 300, 480, 400, 500], [0.7, 0.5, 0.1, 0.001, 0.001], 1, None),
        ([-500, -490, -500, -495], [1.1, 1.1, 1.0, 1.0], 1, None),
        ([20, 300, 3, 3], [0.7] * 4, 1, "collapsed from 300 to 3"),
        ([-900, -150, -800], [0.7] * 3, 1, "collapsed from -150 to -800"),
        ([-500] * 4, [1.1, 0.4, 0.01, 0.01], 1, "agent.entropy_cost"),
        ([-499] + [-500] * 7, [1.1] * 8, 1, "has been -500 for 100,000 steps"),
        ([20] + [500] * 7, [0.7] * 8, 1, None),
        ([0] * 8, [0.7] * 8, 0, "no reward in 60,000 steps"),
    ],
)
def test_each_warning_comes_once_and_only_with_its_cause(returns, entropies, paid, warning, capsys):
    health = Health(100, 10**6, mixed=False, discrete=True)
    for number, (mean, entropy) in enumerate(zip(returns, entropies, strict=True), 1):
        record = {"env_steps": 20_000 * number, "episodes": 100 * number, "train_return": mean}
        health.write(record | {"policy/entropy": entropy, "episode/paid_share": paid})
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == bool(warning) and all(warning in line for line in lines)


@pytest.mark.parametrize(("last", "warned"), [(300, False), (3, True)])
def test_with_tasks_only_evaluations_show_a_collapse(last, warned, capsys):
    health = Health(100, 10**6, mixed=True, discrete=True)
    for trained, evaluated in (20, None), (300, 20), (3, 300), (3, last):
        record = {"env_steps": 1000, "episodes": 100}
        health.write(record | {"train_return": trained, "eval_return": evaluated})
    assert ("collapsed from 300 to 3" in capsys.readouterr().err) == warned


@pytest.mark.parametrize(
    ("name", "value", "rise", "warning"),
    [
        ("dead_units/share", 0.97, 1, "97% of the encoder's units"),
        ("dead_units/share", 0.6, 1, None),
        ("value/explained_variance", 0.0, 1, "for 100,000 steps the values have explained none"),
        ("value/explained_variance", 0.0, 50, None),
        ("value/explained_variance", 0.5, 1, None),
    ],
)
def test_a_network_that_cannot_learn_is_named(name, value, rise, warning, capsys):
    health = Health(100, 10**6, mixed=False, discrete=True)
    for number in range(1, 9):
        record = {"env_steps": 20_000 * number, "episodes": 100 * number}
        health.write(record | {"train_return": 100 + rise * number, name: value})
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == bool(warning) and all(warning in line for line in lines)
