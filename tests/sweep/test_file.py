from pathlib import Path

import numpy as np
import pytest

from r2d2.cli.main import main
from r2d2.sweep.file import read_sweep
from r2d2.sweep.search import parse_space

HEAD = "config: cartpole-impala\n"
RATE = "search:\n  optimizer.learning_rate: "


def read(text):
    Path("s.yaml").write_text(text)
    return read_sweep(Path("s.yaml"))


def test_a_grid_crosses_its_lists_however_the_keys_are_nested():
    sweep = read(HEAD + "search:\n  Network: {core: [gru, none]}\n  network.hidden: [[8], [8, 8]]")
    networks = [sweep.config(chosen, 3).network for chosen in sweep.choices()]
    expected = [(core, hidden) for core in ("gru", "none") for hidden in ([8], [8, 8])]
    assert [(x.core, x.hidden) for x in networks] == expected
    assert sweep.config(sweep.choices()[0], 3).seed == 3


def test_draws_repeat_and_mutations_leave_the_start_but_not_the_range():
    text = (
        HEAD + "method: population\nsamples: 200\nfactor: 2\n" + RATE + "{log_uniform: [1e-6, 1]}"
    )
    sweep, key = read(text), "optimizer.learning_rate"
    assert sweep.choices() == read(text).choices()
    assert np.log10([x[key] for x in sweep.choices()]).mean() == pytest.approx(-3, abs=0.3)
    sweep, random = read(text + f"\nstart: {{{key}: [1e-6]}}"), np.random.default_rng(0)
    rates = [sweep.mutated(chosen, random)[key] for chosen in sweep.choices()]
    assert min(rates) == 1e-6 and 0.01 < max(rates) <= 1 and 50 < rates.count(2e-6) < 100
    whole = parse_space({"integers": [1, 3]})
    assert {whole.nudge(2, 1.1, random) for _ in range(20)} == {1, 3}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "a sweep is a mapping"),
        (HEAD, "`search` is missing"),
        (
            HEAD + "metod: grid\n" + RATE + "[1]",
            "s.yaml:2: metod: no such key. Did you mean 'method'",
        ),
        (HEAD + RATE + "0.1", "s.yaml:3: optimizer.learning_rate: write a list"),
        (HEAD + RATE + "{uniform: [1, 2]}", "a grid needs a list"),
        (HEAD + RATE + "{log_uniform: [0, 2]}", "above 0"),
        (HEAD + RATE + "[1, -1]", "s.yaml:3: optimizer.learning_rate: must be at least 0"),
        (HEAD + "search: {optimizer.rate: [1]}", "no such setting"),
        (HEAD + "search: {seed: [1]}", "under `seeds`"),
        (HEAD + "search: {env.id: [CartPol-v1]}", "CartPole-v1"),
        (HEAD + "method: population\nsearch: {network.core_size: [8, 9]}", "cannot change"),
        (HEAD + "method: random\nsamples: 1e9\n" + RATE + "[1]", "the limit is 10,000"),
        (HEAD + "search: {stop.env_steps: [null], stop.score: [9]}", "might never end"),
        (HEAD + "gpus: 1\n" + RATE + "[1]", "there are 0"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_starts(text, words, capsys):
    Path("s.yaml").write_text(text)
    assert main(["sweep", "s.yaml"]) == 2
    assert words in capsys.readouterr().err and not Path("runs").exists()
