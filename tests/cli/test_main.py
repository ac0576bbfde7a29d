import os
import subprocess
import sys
from pathlib import Path

import pytest

from r2d2.cli.main import COMMANDS, main


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("trian cartpole-impala", "'train'"),
        ("train cartpole-impla", "'cartpole-impala'"),
        ("train cartpole-impala actors.cont=2", "'actors.count'"),
        ("train cartpole-impala network.core=lsmt", "'lstm'"),
        ("train cartpole-impala agent.name=impale", "'impala'"),
        ("train cartpole-impala env.id=Cartpole-v1", "'CartPole-v1'"),
        ("train pong-impala env.id=ALE/Pnog-v5", "'ALE/Pong-v5'"),
        ("train doorkey-r2d3 demos.path=nowhere", "nowhere does not exist"),
        ("train --resume nowhere", "holds no run"),
        ("eval nowhere", "is not a folder"),
        ("stop .", "No run is using"),
    ],
)
def test_a_mistake_exits_2_with_the_fix_before_anything_heavy_loads(command, hint):
    script = (
        "import sys; from r2d2.cli.main import main; code = main(sys.argv[1:]);"
        "print(code, {'tensorflow', 'ray', 'onnxruntime'} & set(sys.modules))"
    )
    arguments = [sys.executable, "-c", script, *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.stdout == "2 set()\n" and hint in done.stderr and "Traceback" not in done.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    for arguments in ["--help"], [command, "--help"]:
        with pytest.raises(SystemExit) as exit:
            main(arguments)
        assert exit.value.code == 0 and command in capsys.readouterr().out


def test_a_result_whose_reader_has_left_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        command = [sys.executable, "-m", "r2d2", "configs"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_configs(capsys):
    assert main(["configs"]) == main(["configs", "pong-r2d2"]) == 0
    printed = capsys.readouterr().out
    assert "cartpole-impala" in printed and "eta: 0.9" in printed
