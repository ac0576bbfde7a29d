import json
from pathlib import Path

import numpy as np

from r2d2.cli.main import main
from r2d2.config import yaml_reader
from r2d2.config.load import load_config
from r2d2.storage.run_folder import RunFolder
from r2d2.tools.plot import clock, curves
from r2d2.tools.run_groups import find_runs


def make_run(name, returns, *overrides):
    folder = RunFolder(Path("runs", name))
    folder.path.mkdir(parents=True)
    start = {"stated": [text.partition("=")[0] for text in overrides]}
    folder.record_start(
        yaml_reader.dump(load_config("cartpole-impala", overrides).to_dict()), start
    )
    lines = [json.dumps({"env_steps": x, "train_return": y}) for x, y in returns.items()]
    folder.metrics.write_text("\n".join(lines) + '\n{"cut off')


def test_seeds_share_a_curve_and_labels_stay_text(capsys):
    make_run("a", {0: None, 10: 1, 30: 3}, "seed=1")
    make_run("b", {10: 5, 20: 8}, "seed=2")
    make_run("c", {10: 0}, r"env.kwargs.note=$\oops{$")
    both, single = curves(find_runs([Path("runs"), Path("runs/a")]), "env_steps", "train_return")
    np.testing.assert_array_equal(both.y, [[1, 2, 3], [5, 8, np.nan]])
    assert both.label.endswith("(2 runs)") and "oops" in single.label
    assert main(["plot", "runs", "--out", "plots/a.png"]) == 0
    assert Path("plots/a.png").read_bytes().startswith(b"\x89PNG")
    assert main(["plot", "runs", "--y", "train_retrun"]) == 2
    assert "'train_return'" in capsys.readouterr().err


def test_an_offline_run_is_drawn_against_its_updates():
    make_run("a", {0: None})
    assert clock(find_runs([Path("runs")])) == "updates"
    make_run("b", {10: 1})
    assert clock(find_runs([Path("runs")])) == "env_steps"


def test_a_run_without_the_metric_is_left_out_by_name_and_long_runs_are_thinned(capsys):
    make_run("cloned", {0: None}, "seed=1", "network.core=gru")
    for seed in range(3):
        make_run(f"long-{seed}", {10 * x + seed: x for x in range(3000)}, f"seed={seed}")
    (curve,) = curves(find_runs([Path("runs")]), "env_steps", "train_return")
    assert curve.y.shape == (3, 2000) and "Left out: runs/cloned" in capsys.readouterr().err
