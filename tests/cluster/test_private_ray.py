import subprocess

import pytest

from r2d2.cluster.private_ray import PrivateRay
from r2d2.system.errors import RunError


@pytest.mark.parametrize("failures", [2, 3])
def test_a_ray_that_does_not_start_is_tried_again_and_then_explained(failures, monkeypatch):
    lines = iter(["timed out"] * failures + ["r2d2-ray-address 127.0.0.1:1"])

    def start(self):
        self._process = subprocess.Popen(["echo", next(lines)], stdout=subprocess.PIPE, text=True)

    monkeypatch.setattr(PrivateRay, "_start", start)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "made-up")
    if failures < 3:
        assert PrivateRay(1).address() == "127.0.0.1:1"
    else:
        with pytest.raises(RunError, match=r"3 tries \(timed out\)"):
            PrivateRay(1).address()
