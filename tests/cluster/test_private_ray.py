from pathlib import Path

import pytest

from r2d2.cluster import private_ray
from r2d2.errors import RunError
from r2d2.processes.kept import KeptProcess

STAND_IN = """
from pathlib import Path

def serve(line, notes):
    *_, folder = line.recv()
    with open("starts", "a") as file:
        print(folder, file=file)
    if len(Path("starts").read_text().split()) <= {failures}:
        raise TimeoutError("timed out")
    line.send("127.0.0.1:1")
    line.poll(None)
"""


@pytest.mark.parametrize("failures", [2, 3])
def test_a_ray_that_does_not_start_is_tried_again_and_then_explained(failures, monkeypatch):
    Path("slow_ray.py").write_text(STAND_IN.format(failures=failures))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(private_ray, "KeptProcess", lambda _, **x: KeptProcess("slow_ray", **x))
    monkeypatch.setenv("RAY_AUTH_TOKEN", "made-up")
    ray = private_ray.PrivateRay(1)
    if failures < 3:
        assert ray.address() == "127.0.0.1:1"
    else:
        with pytest.raises(RunError, match=r"3 tries \(TimeoutError: timed out\)"):
            ray.address()
    ray.close()
    folders = Path("starts").read_text().split()
    assert len(folders) == 3 and not any(Path(folder).exists() for folder in folders)
