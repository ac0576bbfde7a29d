"""`init.from`, `init.parts` and `init.freeze`."""

import numpy as np
import pytest

import r2d2
from tests.helpers import toy
from tests.run_folders import arrays_of

NORMALIZED = {"env.normalize_observations": True, "stop.updates": 4}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "run"
    r2d2.train(toy("Counting") | NORMALIZED, run_dir=folder)
    return folder


@pytest.mark.slow
def test_other_actions_keep_the_encoder_and_all_of_the_core_but_their_own_rows(source, capsys):
    init = {"from": source, "freeze": ["encoder", "core"]}
    r2d2.train(toy("Steering", init=init, network__head_size=0, seed=1) | NORMALIZED, run_dir="a")
    said, old, new = capsys.readouterr().err, arrays_of(source), arrays_of("a")
    assert (
        "loaded core, vectors, head.value, reward_normalizer, normalizer; left new head.policy."
        in said
    )
    assert "Frozen: core, vectors, normalizer." in said
    old |= {k.replace("average.", "weights."): x for k, x in old.items() if "average." in k}
    for name in "vectors/0", "vectors/1", "core/0", "normalizer/1":
        np.testing.assert_array_equal(new[f"weights.{name}"], old[f"weights.{name}"])
    kept = [*range(8), -1]  # The encoder's features and the previous reward.
    np.testing.assert_array_equal(new["weights.core/1"][kept], old["weights.core/1"][kept])
    assert not new["weights.core/1"][8:-1].any() and new["weights.head.policy/1"].any()

    r2d2.train(None, {"init.freeze": ["core"], "stop.updates": 6}, "a")
    assert not np.array_equal(arrays_of("a")["weights.vectors/0"], old["weights.vectors/0"])
    np.testing.assert_array_equal(arrays_of("a")["weights.core/0"], old["weights.core/0"])


def test_only_the_named_parts_are_taken(source, capsys):
    init = {"from": source, "parts": "encoder"}
    still = {"optimizer.learning_rate": 0, "network.core_size": 5}
    r2d2.train(toy("Counting", init=init, seed=1) | NORMALIZED | still, run_dir="a")
    assert "loaded vectors, normalizer; left new core, head.policy" in capsys.readouterr().err
    taken = arrays_of("a")["weights.vectors/0"]
    np.testing.assert_array_equal(taken, arrays_of(source)["average.vectors/0"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"init.parts": ["encodr"]}, "Did you mean 'encoder'"),
        ({"init.parts": ["heads"]}, "has no head.policy of this shape"),
        ({"network.core_size": 5}, "has no core of this shape.*only what fits: vectors"),
        ({"init.freeze": ["encoder", "core", "heads"]}, "no weight to train"),
        ({"env.normalize_observations": False}, "would misread raw ones"),
        ({"init.from": None, "init.parts": ["core"]}, "which is not set"),
    ],
)
def test_what_cannot_be_taken_is_refused_by_name(source, changes, words):
    with pytest.raises(r2d2.InputError, match=words):
        r2d2.train(toy("Steering") | NORMALIZED | {"init.from": source} | changes, run_dir="a")
