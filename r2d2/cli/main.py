"""Parses the command line, and turns errors into messages and exit codes."""

import argparse
import errno
import gc
import importlib
import sys
from collections.abc import Sequence

from r2d2.devices.tensorflow_start import leave_out_unused_imports
from r2d2.errors import InputError, RunError, nearest
from r2d2.messages import say

# Each is a module here with a docstring, `add_arguments` and `run`.
COMMANDS = (
    "train",
    "eval",
    "estimate",
    "record",
    "export",
    "plot",
    "compare",
    "report",
    "stop",
    "configs",
    "doctor",
    "bench",
    "sweep",
    "horovodrun",
    "install-horovod",
    "ray-node",
)


_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.EACCES)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        leave_out_unused_imports()
        gc.set_threshold(100_000)  # Importing and tracing make objects by the million.
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments)) or 0
    except (InputError, RunError) as error:
        say(f"r2d2: {error}")
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        if error.errno not in _OF_THE_DISK:
            raise
        say(
            f"r2d2: {error.strerror}{f': {error.filename}' * bool(error.filename)}. Check the disk."
        )
        return 1
    except KeyboardInterrupt:
        return 130


def _run(arguments: list[str]) -> int | None:
    modules = {
        name: importlib.import_module(f"r2d2.cli.{name.replace('-', '_')}") for name in COMMANDS
    }
    if not arguments or arguments[0].startswith("-"):
        _overview({name: module.__doc__ for name, module in modules.items()}, arguments)
    name, *rest = arguments
    if name not in modules:
        raise InputError(f"There is no command {name!r}. {nearest(name, COMMANDS)}")
    if name == "horovodrun" and rest not in (["-h"], ["--help"]):  # Its options are Horovod's.
        return modules[name].run(argparse.Namespace(arguments=rest))
    parser = argparse.ArgumentParser(f"r2d2 {name}", description=modules[name].__doc__)
    modules[name].add_arguments(parser)
    return modules[name].run(parser.parse_intermixed_args(rest))


def _overview(helps: dict[str, str | None], arguments: list[str]) -> None:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        "r2d2",
        description="Trains recurrent reinforcement-learning agents.",
        epilog="Start with: r2d2 train cartpole-impala",
    )
    parser.add_argument("--version", action="version", version=version("r2d2"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, text in helps.items():
        commands.add_parser(name, help=text)
    parser.parse_args(arguments or ["--help"])
