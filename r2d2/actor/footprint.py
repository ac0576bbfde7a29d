"""What an actor's simulators take of their host, and so whether there may be more of them."""

import contextlib
from collections.abc import Iterator

import psutil

from r2d2.config.features import Form
from r2d2.devices import machine
from r2d2.envs.make import Recipe
from r2d2.envs.streams import Streams


class Footprint:
    def __init__(self) -> None:
        self._bytes = 0
        self._has_processes = False

    @contextlib.contextmanager
    def growing(self) -> Iterator[None]:
        """For work in which simulators may be built."""
        process = psutil.Process()
        children = set(process.children())
        held = process.memory_info().rss
        yield
        self._bytes += max(0, process.memory_info().rss - held)
        self._has_processes |= bool(set(process.children()) - children)

    def forget_imports(self, envs: Streams) -> None:
        """Opening single simulators builds only two, and mostly loads their libraries."""
        if envs.survey.form in (Form.SINGLE, Form.GAME):
            self._bytes = 0

    def allows(self, envs: Streams, growth: float) -> bool:
        """One with a process or an index of its own may hold a port or a licence."""
        recipe = envs.host.order.make
        assert isinstance(recipe, Recipe)
        if envs.host.apart or self._has_processes or recipe.takes_index:
            return False
        if envs.survey.form not in (Form.SINGLE, Form.GAME) and not recipe.sets_size:
            return False
        return self._bytes * growth < machine.memory() / (2 * machine.cores())
