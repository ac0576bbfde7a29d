from r2d2.config.supervision import StopSettings
from r2d2.monitor.display import Display


def record(seconds, steps):
    counts = {"seconds": seconds, "env_steps": steps, "updates": steps // 10}
    return counts | {"train_return": None, "eval_return": None}


def test_the_time_left_waits_for_a_rate_and_leaves_out_the_start(capsys):
    display = Display(StopSettings(env_steps=3010), "env_steps", record(0, 0))
    display.write(record(20, 10))
    display.write(record(21, 1010))
    first, second = capsys.readouterr().out.splitlines()
    assert "left" not in first and second.endswith("1,000 steps/s  0:00:02 left")


def test_steps_that_come_in_bursts_show_a_steady_rate(capsys):
    display = Display(StopSettings(), "env_steps", record(0, 0))
    for second in range(1, 200):
        display.write(record(second, 500 * (second // 5)))
    lines = capsys.readouterr().out.splitlines()[60:]
    rates = [int(line.split()[2]) for line in lines]
    assert min(rates) > 90 and max(rates) <= 100


def test_a_budget_names_each_limit():
    both = StopSettings(env_steps=3_000_000, seconds=90.5)
    assert both.describe() == "It trains until stop.env_steps=3,000,000 or stop.seconds=90.5."
    assert StopSettings().describe() == "It trains until it is stopped."
