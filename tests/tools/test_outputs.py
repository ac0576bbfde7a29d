"""What commands write takes no other file's place, and a full disk spoils nothing."""

from pathlib import Path

import minari
import pytest

import r2d2
from r2d2.cli.main import main
from tests.helpers import ROOT, toy
from tests.run_folders import fill, small_disk

PICTURES = f"{ROOT}/tests/habits.py:Drawn"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = toy("CartPole-v1", network__core="none", env__time_limit=5, actors__runtime="onnx")
    return r2d2.train(settings, {"stop.updates": 2}, tmp_path_factory.mktemp("run"))["run_dir"]


COMMANDS = {
    "film.mp4": "eval {} --episodes=1 --video",
    "film.gif": "eval {} --episodes=1 --video",
    "curves.png": "compare {} --plot",
    "curves.pdf": "plot {} --out",
    "policy.onnx": "export {} --out",
    "saved": "export {} --out",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_of_the_users_stays_and_a_full_disk_is_named(name, run, capsys):
    command = COMMANDS[name].format(run).split()
    Path(name).write_text("mine")
    assert main([*command, name]) == 2 and Path(name).read_text() == "mine"
    with small_disk("64k") as disk:
        fill(disk)
        assert main([*command, f"disk/{name}"]) == 1
        assert [file.name for file in disk.iterdir()] == ["filler"]
    assert "Cannot write" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_plot_can_be_drawn_again(kind, run):
    assert [main(["plot", run, f"--out=curves.{kind}"]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(("kind", "size"), [("minari", "1m"), ("npz", "32k")])
def test_a_recording_that_fills_the_disk_keeps_its_finished_episodes(kind, size, capsys):
    with small_disk(size):
        command = ["record", "--random", PICTURES, "--episodes=99", f"--format={kind}"]
        assert main([*command, "--out=disk/data"]) == 1
        said = capsys.readouterr().err
        kept = int(said.partition("keeps the ")[2].split()[0])
        assert "No space left" in said and kept > 3
        if kind == "npz":
            assert len(list(Path("disk/data").iterdir())) == kept
        else:
            assert [len(x) for x in minari.MinariDataset("disk/data/data")] == [10] * kept


def test_a_run_that_could_not_write_its_summary_exits_1():
    def in_the_way(record):
        Path("a/summary.json").mkdir(exist_ok=True)

    settings = toy("Counting", network__core="none", stop__updates=2, log__every_seconds=0)
    with pytest.raises(r2d2.RunError, match=r"could not write a/summary\.json"):
        r2d2.train(settings, [], "a", [in_the_way])
