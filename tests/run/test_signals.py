import signal

import pytest

from r2d2.processes.signals import Signals


def test_a_second_ctrl_c_gives_up_the_save_whatever_came_first():
    with Signals().installed() as signals:
        signals.deferred = True
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGINT)  # A launcher may pass on both.
        assert signals.received == signal.SIGTERM
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
