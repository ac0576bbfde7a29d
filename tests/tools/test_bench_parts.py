import subprocess
import sys

import psutil

from r2d2.ranks.group import Group
from r2d2.tools.bench_parts import _speed

BURNS = """
import sys, time
for _ in sys.stdin:
    until = time.process_time() + 0.05
    while time.process_time() < until:
        pass
    print(flush=True)
"""


def test_the_cpu_time_of_simulators_in_other_processes_counts():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with psutil.Popen([sys.executable, "-c", BURNS], **pipes) as child:

        def step():
            child.stdin.write(b"\n")
            return len(child.stdout.readline())

        assert _speed(step, 0, Group()).cpu_seconds < 0.03
        assert _speed(step, 0, Group(), helpers=[child]).cpu_seconds > 0.03
