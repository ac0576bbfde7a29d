from r2d2.config.supervision import StopSettings
from r2d2.monitor.display import Display


def test_the_time_left_waits_for_a_rate_and_leaves_out_the_start(capsys):
    def record(seconds, steps):
        counts = {"seconds": seconds, "env_steps": steps, "updates": steps // 10}
        return counts | {"train_return": None, "eval_return": None}

    display = Display(StopSettings(env_steps=3010), "env_steps", record(0, 0))
    display.write(record(20, 10))
    display.write(record(21, 1010))
    first, second = capsys.readouterr().out.splitlines()
    assert "left" not in first and second.endswith("0:00:02 left")
