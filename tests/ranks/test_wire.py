import io
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest

from r2d2.cluster.secret import Signer
from r2d2.config.variables import Expanded
from r2d2.errors import RunError
from r2d2.ranks import wire
from r2d2.run.start import ranks
from tests.parts import segment_spec


def test_what_ranks_send_comes_back_as_it_was():
    outcome = ranks.Outcome(1, np.nan, 2**100, {"a": -np.inf}, returns=(1.0, -1.0))
    value = {(1, "a"): [b"\0\xff", {3}, Path("a"), None, outcome], "x": np.eye(2, dtype="f2")[:0]}
    np.testing.assert_equal(wire.decode(wire.encode(value)), value)
    assert wire.decode(wire.encode(segment_spec().env)) == segment_spec().env
    assert wire.decode(wire.encode(Expanded.of("a", "${A}"))).written == "${A}"


def test_nothing_else_is_sent_or_built():
    for value in print, np.array([print]):
        with pytest.raises((TypeError, ValueError)):
            wire.encode(value)
    objects = io.BytesIO()
    np.save(objects, np.array([Path("a")]))
    for tree in ["builtins.print", "a"], ["array", objects.getvalue()]:
        with pytest.raises((KeyError, ValueError)):
            wire.decode(msgspec.msgpack.encode(tree))


def test_a_signature_holds_for_one_message_of_one_rank_of_one_launch():
    ours, data = Signer(b"secret", [b"nonce"]), pickle.dumps(1)
    message = ours.signed(1, data)
    assert ours.opened(1, message) == data and not ours.holds(0, message)
    assert not Signer(b"other", [b"nonce"]).holds(1, message)
    assert not Signer(b"secret", [b"later"]).holds(1, message)
    ours.next_round()
    with pytest.raises(RunError):
        ours.opened(1, message)
